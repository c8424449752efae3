package dev.pgquiver.core.sql;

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
 * @param key its {@link Outline} as text, if too little of its own is kept to make that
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
 * @param cursor set if the text is one statement that opens or reads a cursor
 * @param utilities set if the text holds only utility statements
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
    @Nullable String key,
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
    @Nullable CursorUse cursor,
    @Nullable List<UtilityStatement> utilities) {

  /** The longest text that is analysed and kept. Longer ones pass through as opaque. */
  public static final int MAX_TEXT = 1 << 20;

  /** An arbitrary number, as the outline of any other text is. */
  private static final long UNKNOWN_OUTLINE = 0x9E3779B97F4A7C15L;

  /** Stands for a statement that only a server knows, and so could be anything. */
  public static final Sql UNKNOWN = opaque(new byte[0], Dialect.STANDARD, Code.NONE, null, null);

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

  /** Stands for a text above {@link #MAX_TEXT}, given what was seen in its start. */
  static Sql oversized(Sql seen, String key) {
    byte[] shown = Arrays.copyOf(seen.text, Math.min(seen.text.length, Redaction.MAX_SHOWN + 1));
    return opaque(shown, seen.dialect, seen.runs, seen, key);
  }

  private static Sql opaque(
      byte[] text, Dialect dialect, Code runs, @Nullable Sql seen, @Nullable String key) {
    Effects effects = runs.effects().plus(Effects.OPAQUE).plus(Effects.of(Effect.COPY_IN));
    return new Sql(
        text,
        dialect,
        new Code(effects, runs.mentions(), runs.calls(), runs.likeCalls(), runs.relations(), true),
        seen == null ? Code.NONE : seen.defines,
        List.of(),
        List.of(),
        seen == null ? 0 : seen.statements,
        seen == null ? 0 : seen.opening,
        seen == null ? UNKNOWN_OUTLINE : seen.outline,
        key,
        seen == null ? null : seen.traceId,
        true,
        false,
        false,
        Access.PRIMARY,
        Ending.OTHER,
        true,
        null,
        null,
        seen == null ? null : seen.hint,
        null,
        null,
        null,
        null);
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
