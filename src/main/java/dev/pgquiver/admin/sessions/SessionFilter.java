package dev.pgquiver.admin.sessions;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.LockWaits;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Spelling;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Which sessions an operator means. Absent fields match everything.
 *
 * @param search a session's id, a server's pid, or text in the user, application, address, edge or
 *     query
 * @param application text in the application's name, where {@code applicationName} is all of it
 * @param query text in the running, waiting or last statement
 * @param blockedBy the id of a session whose lock it waits for, or at the root of its chain
 * @param serverUser the user as whom its servers log in
 * @param backend that of the server which it holds
 * @param blocked whether it waits for a lock
 * @param sort a field's name, with a minus before it for descending order
 */
public record SessionFilter(
    @Nullable String pool,
    @Nullable String user,
    @Nullable String applicationName,
    @Nullable String state,
    @Nullable String transport,
    @Nullable Long connectionId,
    @Nullable Boolean pinned,
    @Nullable String search,
    @Nullable String sort,
    @Nullable String edgeName,
    @Nullable String serverUser,
    @Nullable String backend,
    @Nullable Boolean holdsServer,
    @Nullable Boolean blocked,
    @Nullable Boolean previousPassword,
    @Nullable String appliance,
    @Nullable String application,
    @Nullable String query,
    @Nullable Long blockedBy) {

  /** Those that a session blocks, the longest wait first. */
  static SessionFilter behind(long id) {
    return new SessionFilter(
        null,
        null,
        null,
        null,
        null,
        null,
        null,
        null,
        "-stateMs",
        null,
        null,
        null,
        null,
        null,
        null,
        null,
        null,
        null,
        id);
  }

  /** The conditions that are given, by their names. */
  public Map<String, String> conditions() {
    Map<String, String> given = new LinkedHashMap<>();
    Documents.tree(this).forEachEntry((name, value) -> given.put(name, value.asString("")));
    given.values().removeIf(String::isBlank);
    given.remove("sort");
    return given;
  }

  /** Whether it has a condition that an appliance of an earlier version would ignore. */
  boolean hasNewerConditions() {
    return blockedBy != null || !folded(application).isEmpty() || !folded(query).isEmpty();
  }

  /** The id that the search may be for, or else 0, which no session has. */
  long soughtId() {
    return folded(search).matches("\\d{1,18}") ? Long.parseLong(folded(search)) : 0;
  }

  /** Throws if it is misspelt. */
  @Nullable ClientState wantedState() {
    try {
      return state == null || state.isEmpty() ? null : Spelling.read(ClientState.class, state);
    } catch (IllegalArgumentException wrong) {
      throw new InvalidConfig("state", String.valueOf(wrong.getMessage()));
    }
  }

  /** For the sessions of this engine. */
  Predicate<SessionSnapshot> matcher(Engine engine) {
    ClientState wanted = wantedState();
    String text = folded(search);
    String inApplication = folded(application);
    String inQuery = folded(query);
    Map<Long, LockWaits.Blocked> waits =
        blocked == null && blockedBy == null ? Map.of() : engine.lockWaits();
    return session ->
        fits(pool, session.database())
            && fits(user, session.user())
            && fits(transport, session.transport())
            && fits(applicationName, session.applicationName())
            && (wanted == null || session.state() == wanted)
            && (connectionId == null || connectionId.equals(session.connectionId()))
            && (pinned == null || pinned == session.isPinned())
            && (previousPassword == null || previousPassword == session.previousPassword())
            && fits(edgeName, session.edgeName())
            && fits(serverUser, session.serverUser())
            && fits(backend, session.backend())
            && (holdsServer == null || holdsServer == (session.serverId() != null))
            && (blocked == null || blocked == waits.containsKey(session.id()))
            && (blockedBy == null || isBehind(waits.get(session.id()), blockedBy))
            && (inApplication.isEmpty()
                || folded(session.applicationName()).contains(inApplication))
            && (inQuery.isEmpty()
                || folded(engine.queryOf(session.id()).orElse("")).contains(inQuery))
            && (text.isEmpty() || engine.mentions(session.id(), text));
  }

  private static boolean isBehind(LockWaits.@Nullable Blocked wait, long session) {
    return wait != null && wait.isBehind(session);
  }

  private static String folded(@Nullable String text) {
    return requireNonNullElse(text, "").strip().toLowerCase(Locale.ROOT);
  }

  private static boolean fits(@Nullable String wanted, @Nullable String value) {
    return wanted == null || wanted.isEmpty() || wanted.equals(value);
  }
}
