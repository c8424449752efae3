package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.frontend.SessionActivity;
import dev.pgquiver.appliance.pool.LoginPool;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.ServerPool;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Clients wait for a server, and who has the ones that they could get.
 *
 * @param serverUser whose servers those are; null if the pool's {@code maxServerConnections} makes
 *     them everyone's
 * @param backend where they are; null if a cap makes them those of all backends
 * @param holders those with the most first
 * @param budget why the server's budget is the cause, if it is; the holders may then be any pool's
 */
public record Shortage(
    int waiting,
    @Nullable String serverUser,
    @Nullable String backend,
    List<Holder> holders,
    @Nullable String budget) {
  /** Who holds servers in this state. */
  public record Holder(Suspect who, ClientState state, boolean pinned, int servers) {}

  static List<Shortage> in(Pool pool, Collection<SessionActivity> sessions) {
    Map<ServerConnection, SessionActivity> borrowers = new HashMap<>();
    for (SessionActivity session : sessions) {
      ServerConnection server = session.pool() == pool ? session.server() : null;
      if (server != null) {
        borrowers.put(server, session);
      }
    }
    boolean capped =
        pool.serverPools().mapToInt(ServerPool::open).sum() >= pool.config().maxServerConnections();
    List<Shortage> found = new ArrayList<>();
    int behindTheCap = 0;
    for (LoginPool login : pool.loginPools()) {
      String user = login.credential().user();
      for (ServerPool servers : login.serverPools()) {
        int waiting = servers.waiting();
        String budget = servers.backend().server().budget().obstacle();
        if (waiting > 0 && servers.isAtItsSize()) {
          found.add(
              new Shortage(
                  waiting,
                  user,
                  servers.backend().name(),
                  holders(Stream.of(servers), borrowers),
                  null));
        } else if (capped) {
          behindTheCap += waiting;
        } else if (waiting > 0 && budget != null) {
          found.add(new Shortage(waiting, user, servers.backend().name(), List.of(), budget));
        } else if (waiting > 0) {
          found.add(
              new Shortage(
                  waiting, user, null, holders(login.serverPools().stream(), borrowers), null));
        }
      }
    }
    if (behindTheCap > 0) {
      found.add(
          new Shortage(behindTheCap, null, null, holders(pool.serverPools(), borrowers), null));
    }
    return found;
  }

  private static List<Holder> holders(
      Stream<ServerPool> wanted, Map<ServerConnection, SessionActivity> borrowers) {
    Map<Holder, Integer> counts = new HashMap<>();
    wanted
        .flatMap(servers -> servers.servers().stream())
        .flatMap(server -> Stream.ofNullable(borrowers.get(server.connection())))
        .forEach(
            session -> {
              ClientState state = ClientState.of(session.state());
              counts.merge(
                  new Holder(
                      Suspect.of(session),
                      state,
                      state == ClientState.IDLE && session.details().isPinned(),
                      0),
                  1,
                  Integer::sum);
            });
    return counts.entrySet().stream()
        .map(
            each ->
                new Holder(
                    each.getKey().who, each.getKey().state, each.getKey().pinned, each.getValue()))
        .sorted(
            Comparator.comparingInt(Holder::servers)
                .reversed()
                .thenComparing(holder -> holder.who.name()))
        .toList();
  }
}
