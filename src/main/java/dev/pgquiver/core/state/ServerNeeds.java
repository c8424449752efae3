package dev.pgquiver.core.state;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.sql.Reference;
import dev.pgquiver.core.sql.SettingNames;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * What a transaction needs of a server and no query can bring about. A server that lacks it is
 * replaced by a new connection.
 *
 * @param resets the startup settings that code resets, which gives the value that the server
 *     started with
 * @param reads the custom settings that it reads, which must be missing unless the session has made
 *     them
 * @param setsTempBuffers whether no temporary table may have fixed temp_buffers there
 * @param unused whether no session may have had it, and so loaded a library there
 */
public record ServerNeeds(
    SessionState session,
    Set<String> resets,
    Set<String> reads,
    boolean setsTempBuffers,
    boolean unused) {
  public ServerNeeds(
      SessionState session, Set<String> resets, Set<String> reads, boolean setsTempBuffers) {
    this(session, resets, reads, setsTempBuffers, false);
  }

  public static ServerNeeds unused(SessionState session) {
    return new ServerNeeds(session, Set.of(), Set.of(), false, true);
  }

  /** A connection that has logged in just as the client did. */
  public static ServerNeeds ownLogin(SessionState session) {
    return new ServerNeeds(session, session.startup().values().keySet(), Set.of(), false, true);
  }

  /** The startup settings among these names, or all of them for {@link Reference#ANY}. */
  public static Set<String> startupSettings(SessionState session, Set<String> names) {
    return session.startup().values().keySet().stream()
        .filter(
            name ->
                names.contains(name)
                    || (names.contains(Reference.ANY) && !SettingNames.isRoleOrUser(name)))
        // Each client may have its own, and nothing but a label depends on it.
        .filter(name -> !name.equals(SettingNames.APPLICATION))
        // Drivers set it, to a value that means what the default does.
        .filter(
            name ->
                !name.equals("extra_float_digits") || !session.startup().outputStyle().isEmpty())
        .collect(Collectors.toUnmodifiableSet());
  }

  /** Whether a statement could tell this server's history from the session's own. */
  public static boolean hasForeignTraces(ServerState server, SessionState session) {
    return server.usedTemporary()
        || server.startup() != Settings.NONE
        || !session.mayHaveDefined().mayHaveAllOf(server.placeholders());
  }

  public boolean isMetBy(ServerState server) {
    return session.startup().values().keySet().containsAll(server.startup().values().keySet())
        && !(unused && server.isUsed())
        && !(setsTempBuffers && server.usedTemporary())
        && resets.stream().allMatch(name -> resetsAlike(server, name))
        && reads.stream().noneMatch(name -> isForeign(server, name));
  }

  private boolean resetsAlike(ServerState server, String name) {
    String opened = server.startup().values().get(name);
    return opened != null
        ? opened.equals(session.startup().values().get(name))
        : !unused
            && session.greeting().values().entrySet().stream()
                .anyMatch(
                    told ->
                        told.getKey().equalsIgnoreCase(name)
                            && told.getValue()
                                .equals(server.greeting().values().get(told.getKey())));
  }

  private boolean isForeign(ServerState server, String name) {
    Placeholders onServer = server.placeholders();
    Placeholders own = session.mayHaveDefined();
    if (name.equals(Reference.ANY)) {
      return (onServer.isIncomplete() && !own.isIncomplete())
          || onServer.names().stream().anyMatch(each -> isForeign(server, each));
    }
    return onServer.mayHave(name) && !own.mayHave(name) && !server.predefined().contains(name);
  }

  /** The startup parameters of a connection that is opened to meet these. */
  public Settings startup() {
    return Settings.of(
        resets.stream()
            .collect(
                Collectors.toMap(
                    name -> name, name -> requireNonNull(session.startup().values().get(name)))));
  }
}
