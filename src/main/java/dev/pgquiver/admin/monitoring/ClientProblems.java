package dev.pgquiver.admin.monitoring;

import static dev.pgquiver.core.config.Spelling.some;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.admin.fleet.SessionLocator;
import dev.pgquiver.admin.monitoring.Problem.Kind;
import dev.pgquiver.appliance.engine.ClientCounts;
import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.LockWaits;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.appliance.engine.Shortage;
import dev.pgquiver.appliance.engine.Suspect;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.web.util.UriUtils;

/** Why clients wait, and who is to blame. */
final class ClientProblems {

  private static final long NOTICEABLE_LOCK_MS = 1_000;
  private static final long NOTICEABLE_IDLE_SECONDS = 30;

  /** Of holders, chains and idle sessions. */
  private static final int MOST_NAMED = 3;

  private final Engine engine;

  private final SessionLocator sessions;

  ClientProblems(Engine engine, SessionLocator sessions) {
    this.sessions = sessions;
    this.engine = engine;
  }

  List<Problem> of(PoolStatuses.Counted counted) {
    PoolStatus pool = counted.status();
    List<Problem> problems = new ArrayList<>();
    String name = pool.name();
    if (pool.disabled()) {
      problems.add(
          Problem.of(name, Kind.DISABLED, false, "it is disabled and turns new clients away"));
    }
    if (pool.paused()) {
      problems.add(
          Problem.of(
              name,
              Kind.PAUSED,
              pool.waiting() > 0,
              "it is paused; " + some(pool.waiting(), "client") + " waiting"));
    } else if (pool.keepsClientsWaiting()) {
      List<Shortage> shortages =
          engine.shortages(name).stream()
              .filter(each -> !each.holders().isEmpty() || each.budget() != null)
              .sorted(Comparator.comparingInt(each -> -each.waiting()))
              .limit(MOST_NAMED)
              .toList();
      shortages.forEach(shortage -> problems.add(of(name, shortage)));
      if (shortages.isEmpty()) {
        problems.add(
            Problem.of(
                name,
                Kind.WAITING,
                true,
                some(pool.waiting(), "client") + " waiting for a server",
                sessionsOf(name) + "&state=waiting"));
      }
    } else if (pool.stuck()) {
      problems.add(ofStuck(name, counted.clients().stuck()));
    }
    return problems;
  }

  private static Problem ofStuck(String pool, Map<Suspect, Integer> holders) {
    List<Suspect> most =
        holders.keySet().stream()
            .sorted(
                Comparator.<Suspect, Integer>comparing(holders::get)
                    .reversed()
                    .thenComparing(Suspect::name))
            .limit(MOST_NAMED)
            .toList();
    return Problem.of(
            pool,
            Kind.STUCK,
            false,
            "no server is free, and none has finished a statement for %d s; they are held by %s"
                .formatted(
                    ClientCounts.STUCK_SECONDS,
                    most.stream()
                        .map(who -> who.name() + " (" + holders.get(who) + ")")
                        .collect(joining(", "))),
            sessionsOf(pool) + "&holdsServer=true")
        .blaming(most);
  }

  private static Problem of(String pool, Shortage shortage) {
    if (shortage.budget() != null) {
      return Problem.of(
          pool,
          Kind.WAITING,
          true,
          some(shortage.waiting(), "client") + " waiting; " + shortage.budget(),
          "/sessions?sort=-stateMs&holdsServer=true");
    }
    List<Shortage.Holder> holders = shortage.holders();
    int held = holders.stream().mapToInt(Shortage.Holder::servers).sum();
    int unnamed = holders.stream().skip(MOST_NAMED).mapToInt(Shortage.Holder::servers).sum();
    String user = shortage.serverUser();
    String backend = shortage.backend();
    return Problem.of(
            pool,
            Kind.WAITING,
            true,
            "%s waiting; %s%s %s held by %s%s"
                .formatted(
                    some(shortage.waiting(), "client"),
                    some(held, "server"),
                    user == null ? ", all that maxServerConnections allows," : " of user " + user,
                    held == 1 ? "is" : "are",
                    holders.stream()
                        .limit(MOST_NAMED)
                        .map(
                            holder ->
                                holder.who().name()
                                    + " ("
                                    + holder.servers()
                                    + " "
                                    + doing(holder.state(), holder.pinned())
                                    + ")")
                        .collect(joining(", ")),
                    unnamed == 0 ? "" : " and others (" + unnamed + ")"),
            sessionsOf(pool)
                + "&holdsServer=true"
                + parameter("serverUser", user)
                + parameter("backend", backend))
        .blaming(holders.stream().limit(MOST_NAMED).map(Shortage.Holder::who).distinct().toList());
  }

  private static String doing(ClientState state, boolean pinned) {
    return switch (state) {
      case ACTIVE -> "running a query";
      case IDLE_IN_TRANSACTION -> "idle in a transaction";
      case IDLE, WAITING -> pinned ? "idle and pinned" : "idle";
    };
  }

  /**
   * One for each session or outside process at the root of a chain, and each pool that it holds up.
   */
  Stream<Problem> ofLocks() {
    record Chain(String pool, LockWaits.@Nullable Holder root) {}
    Map<Chain, List<LockWaits.Blocked>> chains =
        engine.lockWaits().values().stream()
            .filter(blocked -> blocked.waitedMs() >= NOTICEABLE_LOCK_MS)
            .collect(Collectors.groupingBy(blocked -> new Chain(blocked.pool(), blocked.root())));
    return chains.values().stream()
        .sorted(Comparator.comparingInt(chain -> -chain.size()))
        .limit(3 * MOST_NAMED)
        .map(this::ofChain);
  }

  private Problem ofChain(List<LockWaits.Blocked> chain) {
    String pool = chain.get(0).pool();
    LockWaits.Holder root = chain.get(0).root();
    String start =
        some(chain.size(), "session")
            + " waiting for locks for up to "
            + chain.stream().mapToLong(blocked -> blocked.waitedMs() / 1_000).max().orElse(0)
            + " s; ";
    Long id = root == null ? null : root.sessionId();
    return Optional.ofNullable(id)
        .flatMap(sessions::find)
        .map(
            session ->
                Problem.of(
                        pool,
                        Kind.LOCK_WAIT,
                        true,
                        start
                            + "at the root is session %d%s, %s"
                                .formatted(
                                    session.id(),
                                    session.pool().equals(pool)
                                        ? " of "
                                            + Suspect.of(session.applicationName(), session.user())
                                                .name()
                                        : " in another pool",
                                    doing(session.state(), !session.pinnedBecause().isEmpty())),
                        "/sessions/" + session.id())
                    .blaming(
                        session.pool().equals(pool)
                            ? List.of(Suspect.of(session.applicationName(), session.user()))
                            : List.of()))
        .orElseGet(
            () ->
                Problem.of(
                    pool,
                    Kind.LOCK_WAIT,
                    true,
                    start
                        + (root == null
                            ? "they wait for each other"
                            : root.pid() == 0
                                ? "at the root is a prepared transaction"
                                : "at the root is server process "
                                    + root.pid()
                                    + ", which is no session of pgquiver"),
                    sessionsOf(pool) + "&blocked=true"));
  }

  Stream<Problem> ofIdleTransactions() {
    return engine
        .sessions()
        .filter(
            session ->
                session.state() == ClientState.IDLE_IN_TRANSACTION
                    && session.serverId() != null
                    && secondsSince(session.stateSince()) >= NOTICEABLE_IDLE_SECONDS)
        .sorted(Comparator.comparingLong(SessionSnapshot::stateSince))
        .collect(
            Collectors.groupingBy(SessionSnapshot::database, TreeMap::new, Collectors.toList()))
        .values()
        .stream()
        .flatMap(inPool -> inPool.stream().limit(MOST_NAMED))
        .map(ClientProblems::ofIdle);
  }

  private static Problem ofIdle(SessionSnapshot session) {
    Suspect who = Suspect.of(session.applicationName(), session.user());
    return Problem.of(
            session.database(),
            Kind.IDLE_TRANSACTION,
            false,
            "%s has held a server, idle in a transaction, for %d s"
                .formatted(who.name(), secondsSince(session.stateSince())),
            "/sessions/" + session.id())
        .blaming(List.of(who));
  }

  private static long secondsSince(long nanoTime) {
    return NANOSECONDS.toSeconds(System.nanoTime() - nanoTime);
  }

  private static String sessionsOf(String pool) {
    return "/sessions?sort=-stateMs" + parameter("pool", pool);
  }

  private static String parameter(String name, @Nullable String value) {
    return value == null ? "" : "&" + name + "=" + UriUtils.encode(value, UTF_8);
  }
}
