package dev.pgquiver.admin.sessions;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Spelling;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Which sessions an operator means. Absent fields match everything.
 *
 * @param search a session's id, a server's pid, or text in the user, application, address, edge or
 *     query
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
    @Nullable String appliance) {

  /** The conditions that are given, by their names. */
  public Map<String, String> conditions() {
    Map<String, String> given = new LinkedHashMap<>();
    Documents.tree(this).forEachEntry((name, value) -> given.put(name, value.asString("")));
    given.values().removeIf(String::isBlank);
    given.remove("sort");
    return given;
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
    String text = requireNonNullElse(search, "").strip().toLowerCase(Locale.ROOT);
    Set<Long> waiting = blocked == null ? Set.of() : engine.lockWaits().keySet();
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
            && (blocked == null || blocked == waiting.contains(session.id()))
            && (text.isEmpty() || engine.mentions(session.id(), text));
  }

  private static boolean fits(@Nullable String wanted, @Nullable String value) {
    return wanted == null || wanted.isEmpty() || wanted.equals(value);
  }
}
