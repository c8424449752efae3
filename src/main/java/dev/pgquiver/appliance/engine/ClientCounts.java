package dev.pgquiver.appliance.engine;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.frontend.SessionActivity;
import dev.pgquiver.appliance.pool.Pool;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * The clients of one pool, counted.
 *
 * @param longestWaitMs of those who wait for a server, and not because a rule limits them
 * @param stuck who has held servers for {@link #STUCK_SECONDS} in one statement, or idle in a
 *     transaction, with how many
 * @param blockers the applications that are idle in a transaction and hold servers, with how many
 */
public record ClientCounts(
    Map<ClientState, Integer> overTcp,
    Map<ClientState, Integer> overQuic,
    long longestWaitMs,
    Map<Suspect, Integer> stuck,
    Map<String, Integer> blockers) {
  public static final int STUCK_SECONDS = 5;
  public static final ClientCounts NONE =
      new ClientCounts(Map.of(), Map.of(), 0, Map.of(), Map.of());

  public int count(ClientState state, boolean quic) {
    return (quic ? overQuic : overTcp).getOrDefault(state, 0);
  }

  /** By the id of each pool that has clients. It allocates nothing for an idle session. */
  static Map<Long, ClientCounts> byPool(Collection<SessionActivity> sessions) {
    Map<Pool, Counter> counters = new HashMap<>();
    long now = System.nanoTime();
    for (SessionActivity session : sessions) {
      Pool pool = session.pool();
      if (pool != null) {
        counters.computeIfAbsent(pool, key -> new Counter()).add(session, now);
      }
    }
    return counters.entrySet().stream()
        .collect(
            Collectors.toUnmodifiableMap(
                each -> each.getKey().id, each -> each.getValue().result()));
  }

  private static final class Counter {
    private final int[] tcp = new int[ClientState.values().length];
    private final int[] quic = new int[tcp.length];
    private final Map<String, Integer> blockers = new TreeMap<>();
    private final Map<Suspect, Integer> stuck = new HashMap<>();
    private long longestWaitNanos;

    void add(SessionActivity session, long now) {
      ClientState state = ClientState.of(session.state());
      (session.isOverQuic() ? quic : tcp)[state.ordinal()]++;
      if (state != ClientState.IDLE
          && state != ClientState.WAITING
          && session.server() != null
          && now - session.stateSince() > SECONDS.toNanos(STUCK_SECONDS)) {
        stuck.merge(Suspect.of(session), 1, Integer::sum);
      }
      if (state == ClientState.WAITING && !session.details().isLimited()) {
        longestWaitNanos = Math.max(longestWaitNanos, now - session.stateSince());
      }
      if (state == ClientState.IDLE_IN_TRANSACTION && session.server() != null) {
        blockers.merge(Suspect.of(session).name(), 1, Integer::sum);
      }
    }

    ClientCounts result() {
      return new ClientCounts(
          byState(tcp),
          byState(quic),
          longestWaitNanos / 1_000_000,
          Collections.unmodifiableMap(stuck),
          Collections.unmodifiableMap(blockers));
    }

    private static Map<ClientState, Integer> byState(int[] counts) {
      return Arrays.stream(ClientState.values())
          .collect(Collectors.toUnmodifiableMap(state -> state, state -> counts[state.ordinal()]));
    }
  }
}
