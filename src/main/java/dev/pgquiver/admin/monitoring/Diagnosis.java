package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.configuration.Configuration;
import dev.pgquiver.admin.fleet.SessionLocator;
import dev.pgquiver.admin.fleet.SharedState;
import dev.pgquiver.admin.fleet.StoreWatch;
import dev.pgquiver.admin.monitoring.Problem.Kind;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.appliance.engine.ClientCounts;
import dev.pgquiver.appliance.engine.Engine;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/**
 * Says in words what is wrong, and where to look. The overview, the API, Actuator and the metrics
 * all ask here.
 */
@Service
public class Diagnosis {
  private static final String FLEET = "/appliances";
  private static final Duration EXPIRY_WARNING = Duration.ofDays(14);

  private final Engine engine;
  private final Configuration configuration;
  private final History history;
  private final EventLog events;
  private final SharedState state;
  private final LocalCopy copy;
  private final @Nullable StoreWatch watch;
  private final ClientProblems clients;

  Diagnosis(
      Engine engine,
      Configuration configuration,
      History history,
      EventLog events,
      SharedState state,
      LocalCopy copy,
      @Nullable StoreWatch watch,
      SessionLocator sessions) {
    this.state = state;
    this.copy = copy;
    this.watch = watch;
    this.engine = engine;
    this.configuration = configuration;
    this.history = history;
    this.events = events;
    this.clients = new ClientProblems(engine, sessions);
  }

  /** Those of the appliance and of these pools, the gravest first. */
  public List<Problem> problems(List<PoolStatuses.Counted> pools) {
    Set<String> names = pools.stream().map(each -> each.pool().name()).collect(Collectors.toSet());
    return Stream.of(
            pools.stream()
                .flatMap(
                    each -> Stream.concat(ofServers(each).stream(), clients.of(each).stream())),
            Stream.concat(clients.ofLocks(), clients.ofIdleTransactions())
                .filter(problem -> names.contains(problem.pool())),
            ofAppliance().stream(),
            configuration.warnings().stream()
                .map(
                    warning ->
                        new Problem(
                            Kind.CONFIG_WARNING,
                            false,
                            null,
                            "In the configuration, " + warning,
                            "/history")))
        .flatMap(Function.identity())
        .sorted(Comparator.comparing(problem -> !problem.critical()))
        .toList();
  }

  /** Those that no client's patience will cure. It visits no session. */
  public List<Problem> ofServers(PoolStatuses.Counted pool) {
    return ServerProblems.of(pool, history.lastMinute(pool.pool()).traffic()).toList();
  }

  /** The critical ones among those, for all pools. Every page shows them. */
  public List<Problem> faults() {
    return engine.pools().stream()
        .flatMap(pool -> ofServers(new PoolStatuses.Counted(pool, ClientCounts.NONE)).stream())
        .filter(Problem::critical)
        .toList();
  }

  /** Every page shows these too, since its lists lack those appliances. */
  public List<Problem> ofSilentAppliances() {
    return engine.fleet().standings().stream()
        .filter(other -> other.silence() != null)
        .map(
            other ->
                new Problem(
                        Kind.APPLIANCE_SILENT,
                        true,
                        null,
                        "Appliance %s at %s is silent to %s: %s"
                            .formatted(
                                other.member().name(),
                                other.member().address(),
                                engine.settings().name(),
                                other.silence()),
                        "/appliances")
                    .at(other.member().name()))
        .toList();
  }

  /** Why changes cannot be stored. */
  public Optional<String> storeProblem() {
    return watch == null ? Optional.empty() : watch.problem();
  }

  public List<Problem> ofAppliance() {
    List<Problem> problems = new ArrayList<>(ofSilentAppliances());
    Stream.of(
            storeProblem().map(why -> fault(Kind.STORE, "Nothing can be changed: " + why, FLEET)),
            copy.problem()
                .map(
                    why ->
                        fault(Kind.STORE, "A restart would lose pauses and rules: " + why, FLEET)),
            state
                .problem()
                .map(
                    why ->
                        fault(Kind.APPLIANCE_BEHIND, "It serves an older revision: " + why, FLEET)),
            configuration
                .fileProblem()
                .map(
                    why ->
                        fault(
                            Kind.CONFIG_FILE,
                            "The configuration file is not in force: " + why,
                            "/history")),
            events
                .problem()
                .filter(why -> storeProblem().isEmpty())
                .map(why -> fault(Kind.STORE, "Events reach only the log: " + why, "/events")))
        .forEach(problem -> problem.ifPresent(problems::add));
    Instant expiry = engine.tls().certificate().leaf().getNotAfter().toInstant();
    if (expiry.isBefore(Instant.now().plus(EXPIRY_WARNING))) {
      problems.add(
          new Problem(
              Kind.CERTIFICATE,
              expiry.isBefore(Instant.now()),
              null,
              "The certificate is valid until " + expiry,
              "/settings"));
    }
    return problems;
  }

  private static Problem fault(Kind kind, String text, String link) {
    return new Problem(kind, true, null, text, link);
  }
}
