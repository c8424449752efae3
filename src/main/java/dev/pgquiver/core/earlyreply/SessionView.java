package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Sql;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What is known of a session to which no reply is due. */
public interface SessionView {
  /**
   * Equal for the sessions that may use each other's {@link ReplyCache}, for as long as those hold.
   */
  Object cacheKey();

  /** That of its last ReadyForQuery. */
  char status();

  /** Whether the rules other than BEGIN's may be used at all. */
  boolean mayAnswerBesidesBegin();

  /** Whether a lone Parse of this may be answered even if the other rules would not allow it. */
  boolean mayAnswerLoneParse(Sql sql, int[] types);

  /** Whether the rule holds just now, as far as that rests on more than the other methods say. */
  boolean allows(RequestKind rule);

  /** What it has been told with ParameterStatus. */
  Map<String, String> reported();

  /** What it was told when it began. */
  Map<String, String> greeting();

  Dialect dialect();

  /** Whether it has no lock, temporary table, cursor or channel. */
  boolean holdsNothing();

  /** Whether a change of this setting may be answered here. */
  boolean mayAssign(String setting);

  /** Whether this setting differs from its value at startup. */
  boolean overrides(String setting);

  /** The custom settings that it has, if their values are kept here. */
  List<String> customSettings();

  /** The value to give {@link SessionChange.Assign} when the SET that has just run is repeated. */
  @Nullable String valueOf(String setting);

  /** The text of a prepared statement, if it is known to exist and has no parameters. */
  @Nullable Sql statement(String name);

  /** Whether a statement can be prepared under this name. */
  boolean isFree(String name);

  boolean hasStatement(String name);

  /** The statement that it has prepared last, if nothing has run since. */
  SessionChange.@Nullable Prepare justPrepared();

  boolean hasSavepoint(String name);

  /** Whether its transaction is known to have neither a snapshot nor a savepoint yet. */
  boolean hasJustBegun();

  /** Equal for an owner's sessions in which a statement means the same; null if it is not known. */
  @Nullable String parseScope();

  /** How old a description may be, in nanoseconds. */
  long descriptionLifetime();
}
