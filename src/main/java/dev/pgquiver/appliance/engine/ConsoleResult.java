package dev.pgquiver.appliance.engine;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.ServerMessages;
import io.netty.buffer.ByteBuf;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The answer to a console command: a tag, and rows if there are columns. */
public record ConsoleResult(
    String tag,
    List<ServerMessages.Column> columns,
    List<? extends List<? extends @Nullable Object>> rows,
    @Nullable String warning) {
  public static ConsoleResult done(String tag, @Nullable String warning) {
    return new ConsoleResult(tag, List.of(), List.of(), warning);
  }

  void write(ByteBuf out) {
    if (warning != null) {
      new PgError("WARNING", "01000", warning).write(out);
    }
    if (!columns.isEmpty()) {
      ServerMessages.rowDescription(out, columns);
    }
    rows.forEach(row -> ServerMessages.dataRow(out, row));
    ServerMessages.commandComplete(out, tag);
  }
}
