package dev.pgquiver.appliance.engine;

import dev.pgquiver.core.protocol.ServerMessages;
import io.netty.buffer.ByteBuf;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The answer to a console command: a tag, and rows if there are columns. */
public record ConsoleResult(
    String tag,
    List<ServerMessages.Column> columns,
    List<? extends List<? extends @Nullable Object>> rows) {
  public static ConsoleResult done(String tag) {
    return new ConsoleResult(tag, List.of(), List.of());
  }

  void write(ByteBuf out) {
    if (!columns.isEmpty()) {
      ServerMessages.rowDescription(out, columns);
    }
    rows.forEach(row -> ServerMessages.dataRow(out, row));
    ServerMessages.commandComplete(out, tag);
  }
}
