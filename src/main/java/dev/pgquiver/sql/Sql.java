package dev.pgquiver.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The text of a Query or Parse, and what it says that it does to a session.
 *
 * @param runs what it runs
 * @param defines what it stores for other statements to run
 * @param settingParameters the parameters, from 1, whose values name settings
 * @param statements how many it has
 * @param opening its first few names as one number, equal for statements that differ in their
 *     values
 * @param outline its {@link Outline} as a number
 * @param needsOwnTransaction whether it holds anything but queries and changes of rows, and so may
 *     mind what shares its transaction
 * @param reads whether its own words neither write nor take any lock but a reader's
 * @param describedAlike whether sessions with the same settings get the same description of it
 * @param opensBlock whether it may start a transaction block
 * @param begin set if the text is one plain BEGIN
 * @param command set if the text is one routing command
 * @param hint the shard or key in a comment
 * @param signal set if the text is one call that cancels or ends a session
 * @param echoed set if the text is one call that changes this setting and returns its value
 * @param chores set if the text holds no other statement
 */
public record Sql(
    byte[] text,
    Dialect dialect,
    Code runs,
    Code defines,
    List<Integer> settingParameters,
    List<Step> steps,
    int statements,
    long opening,
    long outline,
    @Nullable String traceId,
    boolean needsOwnTransaction,
    boolean reads,
    boolean describedAlike,
    Access access,
    Ending ending,
    boolean opensBlock,
    @Nullable Begin begin,
    @Nullable RoutingCommand command,
    @Nullable RoutingCommand hint,
    @Nullable Signal signal,
    @Nullable String echoed,
    @Nullable List<Chore> chores) {

  /** The longest text that is analysed and kept. Longer ones pass through as opaque. */
  public static final int MAX_TEXT = 1 << 20;

  /** Stands for a statement that only a server knows, and so could be anything. */
  public static final Sql UNKNOWN = oversized(new byte[0], Dialect.STANDARD);

  /** What the text as a whole asks of a server, if the functions that it calls only read. */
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
    return of(text.getBytes(UTF_8), Dialect.STANDARD);
  }

  public static Sql of(byte[] text, Dialect dialect) {
    return new Analyzer(text, dialect).analyze();
  }

  /** Stands for a text above {@link #MAX_TEXT}, of which only the start may have been seen. */
  public static Sql oversized(byte[] start, Dialect dialect) {
    Sql seen = of(start, dialect);
    Effects effects = seen.runs.effects().plus(Effects.OPAQUE).plus(Effects.of(Effect.COPY_IN));
    return new Sql(
        Arrays.copyOf(start, Math.min(start.length, Redaction.MAX_SHOWN + 1)),
        dialect,
        new Code(
            effects,
            seen.runs.mentions(),
            seen.runs.calls(),
            seen.runs.likeCalls(),
            seen.runs.relations(),
            true),
        seen.defines,
        List.of(),
        List.of(),
        seen.statements,
        seen.opening,
        seen.outline,
        seen.traceId,
        true,
        false,
        false,
        Access.PRIMARY,
        Ending.OTHER,
        true,
        null,
        null,
        seen.hint,
        null,
        null,
        null);
  }

  /** Cuts a name to the length that PostgreSQL keeps. */
  public static String identifier(String name) {
    return name.length() > Tokens.MAX_IDENTIFIER ? name.substring(0, Tokens.MAX_IDENTIFIER) : name;
  }

  /** Whether its own words have this effect. The catalog knows what else it has. */
  public boolean has(Effect effect) {
    return runs.effects().has(effect);
  }

  public boolean has(Step.Kind kind) {
    return !steps.isEmpty() && steps.stream().anyMatch(step -> step.kind() == kind);
  }

  /** Whether the pooler can pass it on as it is, if it has no effects. */
  public boolean isPlain() {
    return settingParameters.isEmpty() && steps.isEmpty() && signal == null;
  }

  public boolean isBegin() {
    return begin != null;
  }

  /** About how many bytes it keeps in memory. */
  public int weight() {
    return 200
        + text.length
        + runs.weight()
        + defines.weight()
        + 128 * steps.size()
        + 24 * settingParameters.size();
  }
}
