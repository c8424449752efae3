package dev.pgquiver.appliance.engine;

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
 * @param blockers the applications that are idle in a transaction and hold servers, with how many
 */
public record ClientCounts(
    Map<ClientState, Integer> overTcp,
    Map<ClientState, Integer> overQuic,
    long longestWaitMs,
    Map<String, Integer> blockers) {
  public static final ClientCounts NONE = new ClientCounts(Map.of(), Map.of(), 0, Map.of());

  public int count(ClientState state, boolean quic) {
    return (quic ? overQuic : overTcp).getOrDefault(state, 0);
  }

  /** By the id of each pool that has clients. It allocates nothing for a session. */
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
    private long longestWaitNanos;

    void add(SessionActivity session, long now) {
      ClientState state = ClientState.of(session.state());
      (session.isOverQuic() ? quic : tcp)[state.ordinal()]++;
      if (state == ClientState.WAITING) {
        longestWaitNanos = Math.max(longestWaitNanos, now - session.stateSince());
      }
      if (state == ClientState.IDLE_IN_TRANSACTION && session.server() != null) {
        String application = session.applicationName();
        blockers.merge(application.isEmpty() ? session.user() : application, 1, Integer::sum);
      }
    }

    ClientCounts result() {
      return new ClientCounts(
          byState(tcp),
          byState(quic),
          longestWaitNanos / 1_000_000,
          Collections.unmodifiableMap(blockers));
    }

    private static Map<ClientState, Integer> byState(int[] counts) {
      return Arrays.stream(ClientState.values())
          .collect(Collectors.toUnmodifiableMap(state -> state, state -> counts[state.ordinal()]));
    }
  }
}
