package dev.pgquiver.appliance.engine;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.backend.MonitorConnection;
import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.fleet.Fleet;
import dev.pgquiver.appliance.frontend.SessionActivity;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.session.SessionStatus;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds out who waits for whose locks. The servers are asked only while an operator looks and a
 * statement takes its time, since that holds up their lock managers for a moment.
 */
public final class LockWaits {
  private static final long FRESH_NANOS = SECONDS.toNanos(1);
  private static final long SUSPECT_NANOS = MILLISECONDS.toNanos(100);
  private static final long ANSWER_LIMIT_MS = 1_000;

  /** PostgreSQL 13 has no waitstart, so it is read by way of JSON. */
  private static final String WAITS =
      """
      SELECT pid, unnest(pg_blocking_pids(pid)),
        coalesce(extract(epoch FROM now() - (to_jsonb(l) ->> 'waitstart')::timestamptz) * 1000, -1)::bigint
      FROM pg_locks l WHERE NOT granted\
      """;

  /** A server process, and the session that has it if that is one of ours. */
  public record Holder(int pid, @Nullable Long sessionId) {}

  /**
   * One session's wait.
   *
   * @param since when its statement began, by {@link System#nanoTime}
   * @param waitedMs for the lock, or since then where the server does not say
   * @param root the holder at the end of the chain, who waits for nobody; null in a deadlock
   */
  public record Blocked(
      long sessionId,
      String pool,
      long since,
      long waitedMs,
      List<Holder> holders,
      @Nullable Holder root) {
    /** Whether it waits for that session's lock, or in a chain that ends at that session. */
    public boolean isBehind(long session) {
      return Stream.concat(holders.stream(), Stream.ofNullable(root))
          .anyMatch(holder -> holder.sessionId != null && holder.sessionId == session);
    }
  }

  private record Process(SocketAddress server, int pid) {}

  /** Processes of the server that a backend gives as {@code host:port}. */
  record Sought(String server, Set<Integer> pids) {}

  private static final Call<Sought, Holder[]> HOLDERS =
      Call.of("holders", Sought.class, Holder[].class).within(Duration.ofMillis(ANSWER_LIMIT_MS));

  private record Wait(long ms, Set<Integer> behind) {}

  private final Threads threads;
  private final Supplier<Collection<SessionActivity>> sessions;
  private final Fleet fleet;
  private Map<Long, Blocked> found = Map.of();
  private long foundAt = System.nanoTime() - FRESH_NANOS;

  LockWaits(Threads threads, Supplier<Collection<SessionActivity>> sessions, Fleet fleet) {
    this.threads = threads;
    this.sessions = sessions;
    this.fleet = fleet;
    fleet.serve(HOLDERS, this::holdersHere);
  }

  private Holder[] holdersHere(Sought sought) {
    List<Holder> holders = new ArrayList<>();
    for (SessionActivity session : sessions.get()) {
      ServerConnection server = session.server();
      if (server != null
          && sought.pids.contains(server.pid())
          && server.backend.address().equalsIgnoreCase(sought.server)) {
        holders.add(new Holder(server.pid(), session.id()));
      }
    }
    return holders.toArray(Holder[]::new);
  }

  /** The blockers on one server that are sessions of other appliances, by pid. */
  private Map<Integer, Holder> holdersElsewhere(String server, Map<Integer, Wait> waits) {
    Set<Integer> pids =
        waits.values().stream().flatMap(wait -> wait.behind.stream()).collect(Collectors.toSet());
    return fleet.askOthers(HOLDERS, new Sought(server, pids)).stream()
        .flatMap(Arrays::stream)
        .collect(Collectors.toMap(Holder::pid, holder -> holder, (one, other) -> one));
  }

  private static boolean isSuspect(SessionActivity session, long now) {
    return session.state() == SessionStatus.ACTIVE && now - session.stateSince() >= SUSPECT_NANOS;
  }

  @Nullable Blocked of(SessionActivity session) {
    Blocked blocked = isSuspect(session, System.nanoTime()) ? all().get(session.id()) : null;
    return blocked != null && blocked.since == session.stateSince() ? blocked : null;
  }

  /** By session, and at most a second old. */
  synchronized Map<Long, Blocked> all() {
    if (System.nanoTime() - foundAt >= FRESH_NANOS) {
      found = find(System.nanoTime());
      foundAt = System.nanoTime();
    }
    return found;
  }

  private Map<Long, Blocked> find(long now) {
    Map<Process, SessionActivity> borrowers = new HashMap<>();
    Map<Process, Long> suspects = new HashMap<>();
    Map<SocketAddress, String> names = new HashMap<>();
    Map<SocketAddress, CompletableFuture<Map<Integer, Wait>>> answers = new HashMap<>();
    for (SessionActivity session : sessions.get()) {
      ServerConnection server = session.server();
      Pool pool = session.pool();
      SocketAddress address = server == null ? null : server.channel.remoteAddress();
      if (server == null || pool == null || address == null) {
        continue;
      }
      Process process = new Process(address, server.pid());
      borrowers.put(process, session);
      if (isSuspect(session, now)) {
        suspects.put(process, session.stateSince());
        names.put(address, server.backend.address());
        pool.backends
            .monitorOf(server.backend.name())
            .ifPresent(monitor -> answers.computeIfAbsent(address, key -> ask(monitor, address)));
      }
    }
    Map<SocketAddress, Map<Integer, Holder>> elsewhere = new HashMap<>();
    Map<Long, Blocked> waits = new HashMap<>();
    suspects.forEach(
        (process, since) -> {
          CompletableFuture<Map<Integer, Wait>> answer = answers.get(process.server);
          Map<Integer, Wait> blockers = answer == null ? Map.of() : answer.join();
          Function<Integer, Holder> holder =
              pid -> {
                SessionActivity borrower = borrowers.get(new Process(process.server, pid));
                return borrower != null
                    ? new Holder(pid, borrower.id())
                    : elsewhere
                        .computeIfAbsent(
                            process.server,
                            key -> holdersElsewhere(requireNonNull(names.get(key)), blockers))
                        .getOrDefault(pid, new Holder(pid, null));
              };
          SessionActivity session = requireNonNull(borrowers.get(process));
          Wait direct = blockers.get(process.pid);
          if (direct != null) {
            waits.put(
                session.id(),
                new Blocked(
                    session.id(),
                    session.database(),
                    since,
                    direct.ms >= 0 ? direct.ms : NANOSECONDS.toMillis(now - since),
                    direct.behind.stream().map(holder).toList(),
                    rootOf(process.pid, blockers).map(holder).orElse(null)));
          }
        });
    return waits;
  }

  /** The pids that each waiting one waits for. Empty if the server does not say in time. */
  private CompletableFuture<Map<Integer, Wait>> ask(
      MonitorConnection monitor, SocketAddress server) {
    return CompletableFuture.supplyAsync(
            () ->
                monitor.use(
                    connection ->
                        server.equals(connection.channel.remoteAddress())
                            ? connection.ask(WAITS)
                            : CompletableFuture.completedFuture(List.<List<String>>of())),
            threads.monitorLoop())
        .thenCompose(Function.identity())
        .thenApplyAsync(LockWaits::read, threads.workers())
        .exceptionally(failure -> Map.of())
        .completeOnTimeout(Map.of(), ANSWER_LIMIT_MS, MILLISECONDS);
  }

  private static Map<Integer, Wait> read(List<List<String>> rows) {
    Map<Integer, Wait> blockers = new HashMap<>();
    rows.forEach(
        row ->
            blockers
                .computeIfAbsent(
                    Integer.valueOf(row.get(0)),
                    pid -> new Wait(Long.parseLong(row.get(2)), new TreeSet<>()))
                .behind
                .add(Integer.valueOf(row.get(1))));
    return blockers;
  }

  private static Optional<Integer> rootOf(int waiter, Map<Integer, Wait> blockers) {
    Set<Integer> seen = new HashSet<>(Set.of(waiter));
    for (Queue<Integer> next = new ArrayDeque<>(seen); !next.isEmpty(); ) {
      int pid = next.remove();
      Wait ahead = blockers.get(pid);
      if (ahead == null) {
        return Optional.of(pid);
      }
      ahead.behind.stream().filter(seen::add).forEach(next::add);
    }
    return Optional.empty();
  }
}
