package dev.pgquiver.engine;

import dev.pgquiver.protocol.Backend;
import io.netty.buffer.ByteBuf;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The answer to a console command: a tag, and rows if there are columns. */
public record ConsoleResult(
    String tag,
    List<Backend.Column> columns,
    List<? extends List<? extends @Nullable Object>> rows) {
  public static ConsoleResult done(String tag) {
    return new ConsoleResult(tag, List.of(), List.of());
  }

  void write(ByteBuf out) {
    if (!columns.isEmpty()) {
      Backend.rowDescription(out, columns);
    }
    rows.forEach(row -> Backend.dataRow(out, row));
    Backend.commandComplete(out, tag);
  }
}
