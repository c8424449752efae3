package dev.pgquiver.admin.service;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.engine.BackendSnapshot;
import dev.pgquiver.engine.ClientState;
import dev.pgquiver.engine.Engine;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.springframework.stereotype.Service;
import org.springframework.web.util.UriUtils;

/** Says in words what is wrong, and where to look. */
@Service
public class Diagnosis {
  private static final long NOTICEABLE_WAIT_MS = 250;
  private static final long NOTICEABLE_IDLE_SECONDS = 30;
  private static final Duration EXPIRY_WARNING = Duration.ofDays(14);

  /** {@code link} is a page of the dashboard. */
  public record Problem(boolean critical, String text, String link) {}

  private final Engine engine;
  private final Configuration configuration;

  Diagnosis(Engine engine, Configuration configuration) {
    this.engine = engine;
    this.configuration = configuration;
  }

  /** The gravest first. */
  public List<Problem> problems(List<PoolStatus> pools) {
    List<Problem> problems = new ArrayList<>();
    for (PoolStatus pool : pools) {
      examineBackends(pool, problems);
      examineClients(pool, problems);
    }
    long now = System.nanoTime();
    engine
        .sessions()
        .filter(
            session ->
                session.state() == ClientState.IDLE_IN_TRANSACTION
                    && session.serverId() != null
                    && NANOSECONDS.toSeconds(now - session.stateSince()) >= NOTICEABLE_IDLE_SECONDS)
        .limit(3)
        .forEach(
            session ->
                problems.add(
                    new Problem(
                        false,
                        session.database()
                            + ": "
                            + (session.applicationName().isEmpty()
                                ? session.user()
                                : session.applicationName())
                            + " has held a server, idle in a transaction, for "
                            + NANOSECONDS.toSeconds(now - session.stateSince())
                            + " s",
                        "/sessions/" + session.id())));
    configuration
        .fileProblem()
        .ifPresent(
            problem ->
                problems.add(
                    new Problem(
                        true, "The configuration file is not in force: " + problem, "/history")));
    Instant expiry = engine.tls().identity().leaf().getNotAfter().toInstant();
    if (expiry.isBefore(Instant.now().plus(EXPIRY_WARNING))) {
      problems.add(
          new Problem(
              expiry.isBefore(Instant.now()),
              "The certificate is valid until " + expiry,
              "/settings"));
    }
    problems.sort(Comparator.comparing(problem -> !problem.critical));
    return problems;
  }

  private void examineBackends(PoolStatus pool, List<Problem> problems) {
    String name = pool.name();
    String page = "/pools/" + UriUtils.encode(name, UTF_8);
    PoolConfig config = configuration.current().pools().get(name);
    for (PoolStatus.BackendStatus backend : pool.backends()) {
      if (backend.drained()) {
        continue;
      }
      if (backend.problem() != null) {
        problems.add(
            new Problem(
                backend.role() != BackendConfig.Role.REPLICA,
                name
                    + ": backend "
                    + backend.name()
                    + (backend.health() == BackendSnapshot.State.DOWN
                        ? " is down: "
                        : " cannot be checked: ")
                    + backend.problem(),
                page));
      } else if (config != null && backend.lagMs() > config.maxReplicaLagMs()) {
        problems.add(
            new Problem(
                false,
                name
                    + ": replica "
                    + backend.name()
                    + " is "
                    + backend.lagMs() / 1000
                    + " s behind and gets no reads",
                page));
      } else if (backend.primary() && backend.inRecovery()) {
        problems.add(
            new Problem(
                true,
                name
                    + ": backend "
                    + backend.name()
                    + " has the role primary but is a replica, so writes fail",
                page));
      }
    }
    for (int shard : pool.shardsWithoutPrimary()) {
      long primaries =
          pool.backends().stream()
              .filter(
                  backend -> backend.shard() == shard && backend.primary() && !backend.drained())
              .count();
      if (primaries != 1) {
        problems.add(
            new Problem(
                true,
                name
                    + (primaries == 0
                        ? ": no backend is the primary, so writes wait"
                        : ": two backends are primaries at once, so writes are stopped"),
                page));
      }
    }
  }

  private static void examineClients(PoolStatus pool, List<Problem> problems) {
    String name = pool.name();
    String encoded = UriUtils.encode(name, UTF_8);
    String page = "/pools/" + encoded;
    if (pool.disabled()) {
      problems.add(new Problem(false, name + " is disabled and turns new clients away", page));
    }
    if (pool.paused()) {
      problems.add(
          new Problem(
              pool.waiting() > 0,
              name + " is paused; " + clients(pool.waiting()) + " waiting",
              page));
    } else if (pool.longestWaitMs() >= NOTICEABLE_WAIT_MS) {
      int blocked = pool.blockers().values().stream().mapToInt(Integer::intValue).sum();
      String start = name + ": " + clients(pool.waiting()) + " waiting; ";
      String of = " of " + (pool.busyServers() + pool.idleServers()) + " servers are ";
      String sessions = "/sessions?pool=" + encoded + "&sort=-stateMs&";
      if (blocked > 0 && 2 * blocked >= pool.busyServers()) {
        problems.add(
            new Problem(
                true,
                start
                    + blocked
                    + of
                    + "idle in a transaction, held by "
                    + Collections.max(pool.blockers().entrySet(), Map.Entry.comparingByValue())
                        .getKey(),
                sessions + "state=idle_in_transaction"));
      } else if (pool.pinned() > 0 && 2 * pool.pinned() >= pool.busyServers()) {
        problems.add(
            new Problem(true, start + pool.pinned() + of + "pinned", sessions + "pinned=true"));
      } else {
        problems.add(
            new Problem(true, start + pool.busyServers() + of + "busy", sessions + "state=active"));
      }
    }
  }

  private static String clients(int count) {
    return count + (count == 1 ? " client" : " clients");
  }
}
