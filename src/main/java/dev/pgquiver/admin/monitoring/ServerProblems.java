package dev.pgquiver.admin.monitoring;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.monitoring.Problem.Kind;
import dev.pgquiver.appliance.engine.BackendSnapshot;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.appliance.engine.TrafficTotals;
import dev.pgquiver.core.config.BackendConfig;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.springframework.web.util.UriUtils;

/** What keeps a pool from its servers. */
final class ServerProblems {
  private static final int MAX_LOGINS_SHOWN = 5;
  private static final int FEWEST_ERRORS = 10;
  private static final int ERROR_PERCENT = 10;

  private ServerProblems() {}

  static Stream<Problem> of(PoolStatuses.Counted counted, TrafficTotals lastMinute) {
    PoolSnapshot pool = counted.pool();
    return Stream.of(
            pool.backends().stream()
                .filter(backend -> !backend.drained())
                .flatMap(backend -> ofBackend(pool, backend).stream()),
            counted.status().shardsWithoutPrimary().stream()
                .flatMap(shard -> ofShard(pool, shard).stream()),
            pool.refusedLogins().stream()
                .limit(MAX_LOGINS_SHOWN)
                .map(
                    login ->
                        Problem.of(
                            pool.name(),
                            Kind.SERVER_LOGIN,
                            true,
                            "backend %s refuses the login of %s: %s"
                                .formatted(login.backend(), login.user(), login.reason()))),
            Stream.ofNullable(pool.authQueryProblem())
                .map(
                    reason ->
                        Problem.of(
                            pool.name(),
                            Kind.AUTH_QUERY,
                            true,
                            "the auth query fails, so only listed users can log in: " + reason)),
            Stream.ofNullable(pool.cache())
                .flatMap(
                    cache ->
                        cache.faults().stream()
                            .map(
                                fault ->
                                    (cache.live() ? "for the cache, " : "nothing is cached: ")
                                        + fault))
                .map(text -> Problem.of(pool.name(), Kind.CACHE, false, text)),
            ofErrors(pool.name(), lastMinute).stream())
        .flatMap(Function.identity());
  }

  private static Optional<Problem> ofBackend(PoolSnapshot pool, BackendSnapshot backend) {
    String name = backend.config().name();
    boolean writes = backend.config().role() != BackendConfig.Role.REPLICA;
    Problem found = null;
    if (backend.health() == BackendSnapshot.State.DOWN) {
      found =
          Problem.of(
              pool.name(),
              Kind.BACKEND_DOWN,
              writes,
              "backend " + name + " is down: " + backend.problem());
    } else if (backend.problem() != null) {
      found =
          Problem.of(
              pool.name(),
              Kind.BACKEND_UNKNOWN,
              writes && backend.checked(),
              "backend "
                  + name
                  + " cannot be checked, so its state is unknown: "
                  + backend.problem());
    } else if (backend.primary() && backend.inRecovery()) {
      found =
          Problem.of(
              pool.name(),
              Kind.READ_ONLY,
              true,
              "backend "
                  + name
                  + " has the role primary but is a read-only replica, so writes fail");
    } else if (backend.primary() && backend.readOnly()) {
      found =
          Problem.of(
              pool.name(),
              Kind.READ_ONLY,
              true,
              "the primary "
                  + name
                  + " is read-only, so writes fail: default_transaction_read_only is on");
    } else if (backend.lagMs() > pool.config().maxReplicaLagMs()) {
      found =
          Problem.of(
              pool.name(),
              Kind.REPLICA_LAG,
              false,
              "replica " + name + " is " + backend.lagMs() / 1000 + " s behind and gets no reads");
    }
    return Optional.ofNullable(found);
  }

  /** One that is down has been named already. */
  private static Optional<Problem> ofShard(PoolSnapshot pool, int shard) {
    long primaries =
        pool.backends().stream()
            .filter(
                backend ->
                    backend.config().shard() == shard && backend.primary() && !backend.drained())
            .count();
    return primaries == 1
        ? Optional.empty()
        : Optional.of(
            Problem.of(
                pool.name(),
                Kind.NO_PRIMARY,
                true,
                primaries == 0
                    ? "no backend is the primary, so writes wait"
                    : "two backends are primaries at once, so writes are stopped"));
  }

  private static Optional<Problem> ofErrors(String pool, TrafficTotals traffic) {
    long errors = traffic.failedQueries() + traffic.refusedQueries();
    // What the pooler refuses reaches no server, and so is not among the queries.
    long all = Math.max(errors, traffic.queries().count() + traffic.refusedQueries());
    return errors < FEWEST_ERRORS || 100 * errors < ERROR_PERCENT * all
        ? Optional.empty()
        : Optional.of(
            Problem.of(
                pool,
                Kind.ERROR_RATE,
                2 * errors >= all,
                "%d%% of the last minute's queries ended in an error (%d of %d)"
                    .formatted(100 * errors / all, errors, all),
                "/usage?pool=" + UriUtils.encode(pool, UTF_8)));
  }
}
