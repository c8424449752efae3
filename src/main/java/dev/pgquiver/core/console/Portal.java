package dev.pgquiver.core.console;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.List;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A bound command. It runs at most once, and its rows can be read in parts. */
final class Portal {
  private static final Pattern READS = Pattern.compile("(?is)(show|select)\\b.*");

  private final String command;
  private final RowFormats formats;
  private final Function<String, ConsoleResult> runner;
  private @Nullable ConsoleResult result;
  private int sent;

  Portal(String command, RowFormats formats, Function<String, ConsoleResult> runner) {
    this.command = command;
    this.formats = formats;
    this.runner = runner;
  }

  /** Only these have rows. They change nothing, so one may be run to learn its columns. */
  boolean reads() {
    return READS.matcher(command).matches();
  }

  private ConsoleResult result() {
    if (result == null) {
      ConsoleResult made = runner.apply(command);
      formats.check(made.columns());
      result = made;
    }
    return result;
  }

  void describe(ByteBuf out) {
    formats.describe(reads() ? result().columns() : List.of(), out);
  }

  /** Sends up to so many rows, or all that are left if that is not positive. */
  void execute(int limit, ByteBuf out) {
    if (command.isEmpty()) {
      Wire.empty(out, 'I');
      return;
    }
    if (result != null && !reads()) {
      throw new PgException("55000", "this portal has run already; bind the statement again");
    }
    ConsoleResult whole = result();
    if (whole.warning() != null) {
      new PgError("WARNING", "01000", whole.warning()).write(out);
    }
    int left = whole.rows().size() - sent;
    for (int end = sent + (limit > 0 ? Math.min(limit, left) : left); sent < end; sent++) {
      formats.writeRow(whole.columns(), whole.rows().get(sent), out);
    }
    if (limit > 0 && limit <= left) {
      Wire.empty(out, 's');
    } else {
      ServerMessages.commandComplete(out, whole.tag());
      result = new ConsoleResult(whole.tag(), whole.columns(), List.of(), null);
      sent = 0;
    }
  }
}
