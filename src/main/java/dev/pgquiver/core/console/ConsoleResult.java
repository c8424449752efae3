package dev.pgquiver.core.console;

import dev.pgquiver.core.protocol.ServerMessages;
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
}
