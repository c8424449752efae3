package dev.pgquiver.core.console;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Answers one console client's messages, in the simple and the extended protocol. One thread may
 * use it at a time.
 *
 * <p>The console has no transactions. It takes BEGIN and COMMIT because drivers send them unasked,
 * and because a portal outlasts a Sync only between the two.
 */
public final class ConsoleProtocol {
  public static final int MAX_STATEMENTS = 256;

  /** A portal may hold a row for every session. */
  public static final int MAX_PORTALS = 8;

  private static final Pattern COMMENT_LINE = Pattern.compile("(?m)^[ \\t]*--.*$");

  private final Function<String, ConsoleResult> commands;
  private final Map<String, String> statements = new HashMap<>();
  private final Map<String, Portal> portals = new HashMap<>();
  private boolean skipping;
  private boolean inBlock;
  private boolean actedInBlock;

  /** {@code commands} runs one, and throws {@link PgException} to refuse it. */
  public ConsoleProtocol(Function<String, ConsoleResult> commands) {
    this.commands = commands;
  }

  /** Whether a message of this type may run a command, which can take minutes. */
  public boolean mayBlock(char type) {
    return !skipping && (type == 'Q' || type == 'D' || type == 'E');
  }

  public void handle(char type, ByteBuf body, ByteBuf out) {
    if (skipping && type != 'S') {
      return;
    }
    try {
      switch (type) {
        case 'Q' -> query(Wire.readText(body), out);
        case 'P' -> parse(body, out);
        case 'B' -> bind(body, out);
        case 'D' -> describe(body, out);
        case 'E' -> portal(Wire.readName(body)).execute(Wire.readInt(body), out);
        case 'C' -> close(body, out);
        // Every reply is sent at once. PostgreSQL, too, ignores the rest of a COPY.
        case 'S', 'H', 'd', 'c', 'f' -> {}
        default ->
            throw new PgException(
                PgError.NOT_SUPPORTED, "the console has no functions to call; use SHOW HELP;");
      }
    } catch (PgException refusal) {
      refusal.error().asError().write(out);
      skipping = true;
    }
    if (ClientMessages.endsBatch(type)) {
      skipping = false;
      if (!inBlock) {
        portals.clear();
      }
      ServerMessages.ready(out, inBlock ? ServerMessages.IN_TRANSACTION : ServerMessages.IDLE);
    }
  }

  private static List<String> split(String text) {
    return Stream.of(COMMENT_LINE.matcher(text).replaceAll("").split(";"))
        .map(String::strip)
        .filter(command -> !command.isEmpty())
        .toList();
  }

  private void query(String text, ByteBuf out) {
    statements.remove("");
    portals.remove("");
    List<String> all = split(text);
    for (String command : all.isEmpty() ? List.of("") : all) {
      Portal portal = new Portal(command, RowFormats.TEXT, this::run);
      if (portal.reads()) {
        portal.describe(out);
      }
      portal.execute(0, out);
    }
  }

  private void parse(ByteBuf body, ByteBuf out) {
    String name = Wire.readName(body);
    List<String> all = split(Wire.readText(body));
    if (name.isEmpty()) {
      statements.remove(name);
    }
    if (Wire.readTypes(body).length > 0) {
      throw noParameters();
    }
    if (all.size() > 1) {
      throw new PgException("42601", "cannot insert multiple commands into a prepared statement");
    }
    if (statements.containsKey(name)) {
      throw new PgException("42P05", "prepared statement \"" + name + "\" already exists");
    }
    requireRoom(statements, name, MAX_STATEMENTS, "prepared statements");
    statements.put(name, all.isEmpty() ? "" : all.get(0));
    Wire.empty(out, '1');
  }

  private void bind(ByteBuf body, ByteBuf out) {
    String name = Wire.readName(body);
    String command = statement(Wire.readName(body));
    Wire.readBytes(body, 2 * Wire.readShort(body));
    if (Wire.readShort(body) > 0) {
      throw noParameters();
    }
    RowFormats formats = RowFormats.read(body);
    if (!name.isEmpty() && portals.containsKey(name)) {
      throw new PgException("42P03", "cursor \"" + name + "\" already exists");
    }
    requireRoom(portals, name, MAX_PORTALS, "portals");
    portals.put(name, new Portal(command, formats, this::run));
    Wire.empty(out, '2');
  }

  private static PgException noParameters() {
    return new PgException(
        PgError.NOT_SUPPORTED,
        "the console's commands take no parameters; write the value into the command");
  }

  /** The unnamed one does not count. */
  private static void requireRoom(Map<String, ?> kept, String name, int limit, String things) {
    if (!name.isEmpty() && kept.size() - (kept.containsKey("") ? 1 : 0) >= limit) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "a console session may keep " + limit + " named " + things + "; close one first");
    }
  }

  private void describe(ByteBuf body, ByteBuf out) {
    if (!namesStatement(body)) {
      portal(Wire.readName(body)).describe(out);
      return;
    }
    Portal trial = new Portal(statement(Wire.readName(body)), RowFormats.TEXT, this::run);
    Wire.message(out, 't', new byte[2]);
    trial.describe(out);
  }

  private void close(ByteBuf body, ByteBuf out) {
    Map<String, ?> kept = namesStatement(body) ? statements : portals;
    kept.remove(Wire.readName(body));
    Wire.empty(out, '3');
  }

  private static boolean namesStatement(ByteBuf body) {
    int kind = Wire.readByte(body);
    if (kind != 'S' && kind != 'P') {
      throw PgException.protocol("invalid message subtype " + kind + "; it must be S or P");
    }
    return kind == 'S';
  }

  private String statement(String name) {
    String command = statements.get(name);
    if (command == null) {
      throw new PgException("26000", "prepared statement \"" + name + "\" does not exist");
    }
    return command;
  }

  private Portal portal(String name) {
    Portal portal = portals.get(name);
    if (portal == null) {
      throw new PgException("34000", "portal \"" + name + "\" does not exist");
    }
    return portal;
  }

  private ConsoleResult run(String command) {
    String[] words = command.split("\\s+", 2);
    String rest = words.length > 1 ? words[1] : "";
    return switch (words[0].toUpperCase(Locale.ROOT)) {
      case "BEGIN", "START" -> {
        inBlock = true;
        yield ConsoleResult.done("BEGIN", null);
      }
      case "COMMIT", "END" -> endBlock("COMMIT");
      case "ROLLBACK", "ABORT" -> endBlock("ROLLBACK");
      case "DEALLOCATE" -> deallocate(rest);
      default -> DriverQueries.answer(command).orElseGet(() -> runOwn(command));
    };
  }

  private ConsoleResult runOwn(String command) {
    ConsoleResult result = commands.apply(command);
    actedInBlock |= inBlock && result.columns().isEmpty();
    return result;
  }

  private ConsoleResult endBlock(String tag) {
    boolean misleads = actedInBlock && tag.equals("ROLLBACK");
    inBlock = false;
    actedInBlock = false;
    portals.clear();
    return ConsoleResult.done(
        tag, misleads ? "the console has no transactions, so its commands stay in force" : null);
  }

  private ConsoleResult deallocate(String name) {
    if (name.equalsIgnoreCase("ALL")) {
      statements.keySet().removeIf(each -> !each.isEmpty());
      return ConsoleResult.done("DEALLOCATE ALL", null);
    }
    statement(name);
    statements.remove(name);
    return ConsoleResult.done("DEALLOCATE", null);
  }
}
