package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.fleet.FleetCalls;
import dev.pgquiver.appliance.engine.BudgetSnapshot;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.fleet.Fleet;
import dev.pgquiver.core.config.Refusal;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** Pools, servers and problems over all appliances, or over the one that is named. */
@Service
public class FleetPools {
  /** A pool's status, its queries in all, and its queries a second over the last minute. */
  public record Report(PoolStatus status, long queries, double queriesPerSecond) {
    Report plus(Report other) {
      return new Report(
          status.plus(other.status),
          queries + other.queries,
          queriesPerSecond + other.queriesPerSecond);
    }
  }

  // These two take the name of a pool, or an empty one for all.
  private static final Call<String, Report[]> POOLS =
      Call.of("pools", String.class, Report[].class);
  private static final Call<String, Problem[]> PROBLEMS =
      Call.of("problems", String.class, Problem[].class);
  private static final Call<Boolean, String[]> NAMES =
      Call.of("pool-names", Boolean.class, String[].class);
  private static final Call<Boolean, BudgetSnapshot[]> SERVERS =
      Call.of("servers", Boolean.class, BudgetSnapshot[].class);

  private static final Comparator<String> BY_NAME =
      String.CASE_INSENSITIVE_ORDER.thenComparing(Comparator.naturalOrder());

  private final FleetCalls calls;
  private final Diagnosis diagnosis;

  FleetPools(Engine engine, PoolStatuses statuses, Diagnosis diagnosis, History history) {
    this.calls = new FleetCalls(engine.fleet());
    this.diagnosis = diagnosis;
    Fleet fleet = engine.fleet();
    fleet.serve(
        POOLS,
        name ->
            statuses.count(name).stream()
                .map(
                    each ->
                        new Report(
                            each.status(),
                            each.pool().traffic().queries().count(),
                            name.isEmpty()
                                ? 0
                                : history.lastMinute(each.pool()).queriesPerSecond()))
                .toArray(Report[]::new));
    fleet.serve(
        PROBLEMS,
        name ->
            diagnosis.problems(statuses.count(name)).stream()
                .map(problem -> problem.at(engine.settings().name()))
                .toArray(Problem[]::new));
    fleet.serve(
        NAMES, any -> engine.pools().stream().map(PoolSnapshot::name).toArray(String[]::new));
    fleet.serve(SERVERS, any -> engine.budgets().toArray(BudgetSnapshot[]::new));
  }

  public List<PoolStatus> pools(@Nullable String appliance) {
    Map<String, Report> pools = new TreeMap<>(BY_NAME);
    calls
        .gather(POOLS, "", appliance)
        .forEach(each -> pools.merge(each.status.name(), each, Report::plus));
    return pools.values().stream().map(Report::status).toList();
  }

  public Optional<Report> find(String name, @Nullable String appliance) {
    return (appliance == null || appliance.isEmpty()
            ? calls.gather(POOLS, name, null)
            : Stream.of(calls.askOne(appliance, POOLS, name)))
        .reduce(Report::plus);
  }

  public PoolStatus pool(String name) {
    return find(name, null).orElseThrow(() -> Refusal.noSuch("pool", name)).status;
  }

  /** For a filter's choice. A pool that has gone can still be the chosen one. */
  public List<String> names(@Nullable String chosen) {
    return Stream.concat(calls.gather(NAMES, true, null), Stream.ofNullable(chosen))
        .filter(name -> !name.isEmpty())
        .distinct()
        .sorted(BY_NAME)
        .toList();
  }

  /** The gravest first. With a pool's name, the others' problems are left out. */
  public List<Problem> problems(String pool, @Nullable String appliance) {
    // An appliance that is silent cannot say so itself.
    return Stream.concat(
            calls.gather(PROBLEMS, pool, appliance), diagnosis.ofSilentAppliances().stream())
        .filter(
            problem ->
                appliance == null || appliance.isEmpty() || appliance.equals(problem.appliance()))
        .filter(problem -> pool.isEmpty() || pool.equals(problem.pool()))
        .distinct()
        .sorted(Comparator.comparing(problem -> !problem.critical()))
        .toList();
  }

  public List<BudgetSnapshot> servers(@Nullable String appliance) {
    Map<String, BudgetSnapshot> servers = new TreeMap<>();
    calls
        .gather(SERVERS, true, appliance)
        .forEach(each -> servers.merge(each.address(), each, BudgetSnapshot::plus));
    return List.copyOf(servers.values());
  }
}
