package dev.pgquiver.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The text of a Query or Parse, and what it may do to a session.
 *
 * @param effects a bit for each {@link Effect}
 * @param settings the settings that it names, in lower case
 * @param settingParameters the parameters, from 1, whose values name settings
 * @param functions the functions that it calls and the lexer does not know
 * @param opensBlock whether it may start a transaction block
 * @param begin set if the text is one plain BEGIN
 * @param command set if the text is one routing command
 * @param hint the shard or key in a comment
 */
public record Sql(
    byte[] text,
    int effects,
    List<String> settings,
    List<Integer> settingParameters,
    List<String> functions,
    List<Step> steps,
    Access access,
    Ending ending,
    boolean opensBlock,
    @Nullable Begin begin,
    @Nullable RoutingCommand command,
    @Nullable RoutingCommand hint) {
  /** The longest text that is analysed and kept. Longer ones pass through as opaque. */
  public static final int MAX_TEXT = 1 << 20;

  /** Stands for a statement that only a server knows, and so could be anything. */
  public static final Sql UNKNOWN = oversized(new byte[0], false);

  /** What the text as a whole asks of a server. */
  public enum Access {
    /** Opens a read-only transaction, and runs nothing after its end. */
    DECLARED_READ,
    /** SET TRANSACTION READ ONLY comes first, and nothing runs after the transaction's end. */
    TURNS_READ_ONLY,
    /** Only plain reads, in no transaction block. */
    READ,
    /** May write, unless the transaction or the session is read-only. */
    UNKNOWN,
    /** Needs the primary whatever was declared. */
    PRIMARY
  }

  /** Whether the text is one plain COMMIT or ROLLBACK, or ends a transaction in another way. */
  public enum Ending {
    NONE,
    COMMIT,
    ROLLBACK,
    OTHER
  }

  public static Sql of(String text) {
    return of(text.getBytes(UTF_8), false);
  }

  public static Sql of(byte[] text, boolean backslashEscapes) {
    return new Analyzer(text, backslashEscapes).analyze();
  }

  /** Stands for a text above {@link #MAX_TEXT}, of which only the start has been seen. */
  public static Sql oversized(byte[] start, boolean backslashEscapes) {
    int effects = Analyzer.OPAQUE | Effect.COPY_IN.bit();
    Sql seen = of(start, backslashEscapes);
    return new Sql(
        Arrays.copyOf(start, Math.min(start.length, Redaction.MAX_SHOWN + 1)),
        effects,
        seen.settings,
        List.of(),
        List.of(),
        List.of(),
        Access.PRIMARY,
        Ending.OTHER,
        true,
        null,
        null,
        seen.hint);
  }

  /** Cuts a name to the length that PostgreSQL keeps. */
  public static String identifier(String name) {
    return name.length() > Tokens.MAX_IDENTIFIER ? name.substring(0, Tokens.MAX_IDENTIFIER) : name;
  }

  public boolean has(Effect effect) {
    return (effects & effect.bit()) != 0;
  }

  /** Whether it leaves the session as it found it, which is the common case. */
  public boolean isInert() {
    return effects == 0
        && settings.isEmpty()
        && settingParameters.isEmpty()
        && functions.isEmpty()
        && steps.isEmpty();
  }
}
