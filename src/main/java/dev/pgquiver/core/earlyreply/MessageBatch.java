package dev.pgquiver.core.earlyreply;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.SqlCache;
import dev.pgquiver.core.sql.UtilityStatement;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One batch of a client's messages, up to a Query, Sync or Flush, read without being consumed. Only
 * a short batch that prepares, closes, or runs the statements that its reader asks for is
 * recognised.
 */
public final class MessageBatch {
  public static final int MAX_LENGTH = 8 * 1024;
  private static final int MAX_BEGIN_LENGTH = 512;
  private static final int MAX_LINES = 32;

  sealed interface Line {}

  record Query(Sql sql) implements Line {}

  record Parse(String name, Sql sql, int[] types) implements Line {}

  record Describe(Parse statement) implements Line {}

  record Close(String name) implements Line {}

  record Flush() implements Line {}

  /** Bind of the unnamed portal, perhaps Describe, and Execute. */
  record Run(Sql sql, boolean described, boolean binary) implements Line {}

  record Sync() implements Line {}

  final List<Line> lines = new ArrayList<>();
  private final ByteBuf in;
  private final Dialect dialect;
  private final Predicate<Sql> mayRun;
  private final Function<String, @Nullable Sql> prepared;
  private final Supplier<SessionChange.@Nullable Prepare> justPrepared;
  private final boolean takesValues;
  private final int limit;
  private int at;
  private int messages;
  private char type;

  private MessageBatch(
      ByteBuf in,
      boolean takesValues,
      Dialect dialect,
      Predicate<Sql> mayRun,
      Function<String, @Nullable Sql> prepared,
      Supplier<SessionChange.@Nullable Prepare> justPrepared) {
    this.in = in;
    this.dialect = dialect;
    this.mayRun = mayRun;
    this.prepared = prepared;
    this.justPrepared = justPrepared;
    this.at = in.readerIndex();
    this.takesValues = takesValues;
    this.limit = Math.min(in.writerIndex(), at + MAX_LENGTH);
  }

  /** The batch at the reader index, if it runs only utility statements or a plain BEGIN. */
  public static @Nullable MessageBatch read(ByteBuf in, SqlCache cache, SessionView session) {
    if (!UtilityPrefix.mayStart(in)) {
      return null;
    }
    return new MessageBatch(
            in,
            false,
            session.dialect(),
            sql -> sql.utilities() != null || sql.isBegin(),
            session::statement,
            session::justPrepared)
        .readLines(cache);
  }

  /**
   * The batch at the reader index, if it runs this statement once, with any values, and nothing
   * else.
   *
   * @param prepared gives the client's statement of a name
   */
  public static @Nullable MessageBatch readRunOf(
      Sql sql,
      ByteBuf in,
      SqlCache cache,
      Dialect dialect,
      Function<String, @Nullable Sql> prepared) {
    MessageBatch batch =
        new MessageBatch(
                in,
                true,
                dialect,
                run -> Arrays.equals(run.text(), sql.text()),
                prepared,
                () -> null)
            .readLines(cache);
    return batch != null && batch.runsOneStatement() ? batch : null;
  }

  /**
   * The batch at the reader index, if it runs one statement that may only read, with any values.
   *
   * @param prepared gives the client's statement of a name
   */
  public static @Nullable MessageBatch readQuery(
      ByteBuf in, SqlCache cache, Dialect dialect, Function<String, @Nullable Sql> prepared) {
    MessageBatch batch =
        new MessageBatch(
                in,
                true,
                dialect,
                sql -> sql.reads() && sql.utilities() == null && !sql.isBegin(),
                prepared,
                () -> null)
            .readLines(cache);
    if (batch != null && batch.lines.size() == 4 && batch.lines.get(1) instanceof Describe) {
      batch.lines.remove(1);
    }
    return batch != null && batch.runsOneStatement() ? batch : null;
  }

  /**
   * How many bytes at the reader index run a plain BEGIN, if a batch goes on after them; else 0.
   */
  public static int leadingBegin(ByteBuf in, SqlCache cache, SessionView session) {
    MessageBatch batch =
        new MessageBatch(
            in, false, session.dialect(), Sql::isBegin, session::statement, () -> null);
    try {
      Line line = batch.nextLine(cache);
      if (line instanceof Parse parse && parse.sql.isBegin()) {
        batch.lines.add(line);
        line = batch.nextLine(cache);
      }
      return line instanceof Run
              && batch.at < in.writerIndex()
              && "PB".indexOf(in.getByte(batch.at)) >= 0
          ? batch.length()
          : 0;
    } catch (PgException malformed) {
      return 0;
    }
  }

  /** The one text that it runs. */
  public Sql statement() {
    return runs().get(0);
  }

  /** Whether it is one Query; or an optional Parse, a {@link Run} and Sync. */
  private boolean runsOneStatement() {
    int run = lines.get(0) instanceof Parse ? 1 : 0;
    return lines.get(0) instanceof Query
        || (lines.size() == run + 2
            && lines.get(run) instanceof Run
            && lines.get(run + 1) instanceof Sync);
  }

  /** Whether it runs a plain BEGIN and nothing else. */
  boolean begins() {
    return runsOneStatement() && runs().get(0).isBegin();
  }

  /** Whether an edge may send it as an AnsweredBegin, as docs/protocol.md defines that. */
  public boolean fitsAnsweredBegin() {
    return begins()
        && length() <= MAX_BEGIN_LENGTH
        && !(lines.get(0) instanceof Parse parse && !parse.name.isEmpty());
  }

  /** Its Parse, if only a Sync follows that. */
  @Nullable Parse loneParse() {
    return lines.size() == 2 && lines.get(0) instanceof Parse parse && lines.get(1) instanceof Sync
        ? parse
        : null;
  }

  /** The parameters' types, if its first message is a Parse. */
  public int @Nullable [] parsedTypes() {
    return lines.get(0) instanceof Parse parse ? parse.types : null;
  }

  private @Nullable MessageBatch readLines(SqlCache cache) {
    try {
      while (lines.size() < MAX_LINES) {
        Line line = nextLine(cache);
        if (line == null) {
          return null;
        }
        lines.add(line);
        if (line instanceof Query || line instanceof Sync || line instanceof Flush) {
          return this;
        }
      }
      return null;
    } catch (PgException malformed) {
      // The server will say so.
      return null;
    }
  }

  /** How many bytes the messages take, while they are unread. */
  public int length() {
    return at - in.readerIndex();
  }

  public int messages() {
    return messages;
  }

  private @Nullable ByteBuf nextBody() {
    int length = limit - at < Wire.HEADER ? -1 : in.getInt(at + 1) - 4;
    if (length < 0 || length > limit - at - Wire.HEADER) {
      return null;
    }
    messages++;
    type = (char) in.getByte(at);
    at += Wire.HEADER + length;
    return in.slice(at - length, length);
  }

  private @Nullable Line nextLine(SqlCache cache) {
    ByteBuf body = nextBody();
    if (body == null) {
      return null;
    }
    Line line =
        switch (type) {
          case 'Q' -> query(text(body, cache));
          case 'P' -> new Parse(Wire.readName(body), text(body, cache), Wire.readTypes(body));
          case 'D' -> Wire.readByte(body) == 'S' ? describe(Wire.readName(body)) : null;
          case 'B' -> run(body);
          case 'C' -> Wire.readByte(body) == 'S' ? new Close(Wire.readName(body)) : null;
          case 'H' -> new Flush();
          case 'S' -> new Sync();
          default -> null;
        };
    return body.isReadable() ? null : line;
  }

  private Sql text(ByteBuf body, SqlCache cache) {
    int from = body.readerIndex();
    int end = Wire.terminator(body, from, body.writerIndex());
    body.readerIndex(end + 1);
    return cache.get(body, from, end - from, dialect);
  }

  private @Nullable Line query(Sql sql) {
    return lines.isEmpty() && mayRun.test(sql) ? new Query(sql) : null;
  }

  private @Nullable Line describe(String name) {
    Parse parse = parsed(name);
    SessionChange.Prepare earlier = lines.isEmpty() ? justPrepared.get() : null;
    if (parse == null && earlier != null && earlier.name().equals(name)) {
      parse = new Parse(name, earlier.sql(), earlier.types());
    }
    return parse == null ? null : new Describe(parse);
  }

  private @Nullable Parse parsed(String name) {
    for (int i = lines.size() - 1; i >= 0 && !(lines.get(i) instanceof Close); i--) {
      if (lines.get(i) instanceof Parse parse && parse.name.equals(name)) {
        return parse;
      }
    }
    return null;
  }

  private @Nullable Sql statement(String name) {
    Parse parse = parsed(name);
    if (parse != null) {
      return takesValues || parse.types.length == 0 ? parse.sql : null;
    }
    return lines.stream().anyMatch(line -> line instanceof Close || line instanceof Parse)
        ? null
        : prepared.apply(name);
  }

  private @Nullable Line run(ByteBuf bind) {
    Sql sql = Wire.readName(bind).isEmpty() ? statement(Wire.readName(bind)) : null;
    if (sql == null || !mayRun.test(sql)) {
      return null;
    }
    List<UtilityStatement> utilities = requireNonNullElse(sql.utilities(), List.of());
    if (utilities.size() > 1) {
      return null;
    }
    int format = takesValues ? 0 : resultFormat(bind);
    bind.skipBytes(takesValues ? bind.readableBytes() : 0);
    ByteBuf body = nextBody();
    boolean described = body != null && type == 'D';
    if (body != null && described) {
      body = body.readableBytes() == 2 && body.readShort() == 'P' << 8 ? nextBody() : null;
    }
    if (format < 0 || body == null || type != 'E' || body.readableBytes() != 5) {
      return null;
    }
    // With a limit of one row, a portal that has one is suspended.
    boolean runsOut =
        body.readByte() == 0
            && (body.readInt() != 1
                || takesValues
                || utilities.stream().noneMatch(UtilityStatement::returnsRow));
    return runsOut ? new Run(sql, described, format == 1) : null;
  }

  /** Of a Bind without values; else -1. */
  private static int resultFormat(ByteBuf bind) {
    return format(bind) >= 0 && Wire.readShort(bind) == 0 ? format(bind) : -1;
  }

  /** At most one code, which is what drivers send where there is at most one value. */
  private static int format(ByteBuf body) {
    int count = Wire.readShort(body);
    int code = count == 0 ? 0 : Wire.readShort(body);
    return count > 1 || code > 1 ? -1 : code;
  }

  /** The texts that it runs, in order. */
  List<Sql> runs() {
    List<Sql> texts = new ArrayList<>();
    for (Line line : lines) {
      if (line instanceof Query query) {
        texts.add(query.sql);
      } else if (line instanceof Run run) {
        texts.add(run.sql);
      }
    }
    return texts;
  }
}
