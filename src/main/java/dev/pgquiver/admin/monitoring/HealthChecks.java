package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.store.EventStore.Entry;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.appliance.engine.BackendSnapshot;
import dev.pgquiver.appliance.engine.ClientCounts;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.protocol.Version;
import dev.pgquiver.transport.Loops;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.info.InfoContributor;
import org.springframework.boot.health.contributor.CompositeHealthContributor;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthContributor;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.health.contributor.Status;
import org.springframework.boot.jdbc.health.DataSourceHealthIndicator;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Actuator's health and info. Readiness looks at the ports alone, never at the backends. */
@Configuration(proxyBeanMethods = false)
class HealthChecks {
  /** It serves, but not all is well. The reply is still 200. */
  private static final Status DEGRADED = new Status("DEGRADED");

  @Bean
  HealthIndicator portsHealthIndicator(Engine engine) {
    return () ->
        Health.status(engine.isAccepting() ? Status.UP : Status.OUT_OF_SERVICE)
            .withDetail("tcp", engine.tcpPort())
            .withDetail("quic", engine.quicPort())
            .build();
  }

  @Bean
  CompositeHealthContributor poolsHealthContributor(Engine engine, Diagnosis diagnosis) {
    return new CompositeHealthContributor() {
      @Override
      public @Nullable HealthContributor getContributor(String name) {
        return stream()
            .filter(entry -> entry.name().equals(name))
            .map(Entry::contributor)
            .findFirst()
            .orElse(null);
      }

      @Override
      public Stream<Entry> stream() {
        // A wildcard's pools are named by clients, and Actuator refuses a slash.
        return engine.pools().stream()
            .filter(pool -> !pool.name().contains("/"))
            .map(
                pool ->
                    new Entry(
                        pool.name(),
                        (HealthIndicator) () -> healthOf(pool, diagnosis, engine.config())));
      }
    };
  }

  private static Health healthOf(PoolSnapshot pool, Diagnosis diagnosis, Config config) {
    PoolStatuses.Counted counted = new PoolStatuses.Counted(pool, ClientCounts.NONE);
    PoolStatus status = counted.status();
    List<Problem> problems = diagnosis.ofServers(counted);
    // Under the wildcard, that is what a client's mistyped database looks like.
    boolean lockedOut = config.pools().containsKey(pool.name()) && pool.isLockedOut();
    boolean serves =
        status.shardsWithoutPrimary().isEmpty()
            || status.backends().stream()
                .allMatch(
                    backend ->
                        backend.role() == BackendConfig.Role.REPLICA
                            && backend.health() == BackendSnapshot.State.UP);
    return Health.status(
            !serves || lockedOut ? Status.DOWN : problems.isEmpty() ? Status.UP : DEGRADED)
        .withDetail("problems", problems)
        .withDetail("paused", status.paused())
        .withDetail("backends", status.backends())
        .build();
  }

  @Bean
  HealthIndicator applianceHealthIndicator(Diagnosis diagnosis) {
    return () -> {
      List<Problem> problems = diagnosis.ofAppliance();
      return Health.status(problems.isEmpty() ? Status.UP : DEGRADED)
          .withDetail("problems", problems)
          .build();
    };
  }

  /** Pools serve without a fleet's store, so its absence does not make an appliance down. */
  @Bean
  HealthIndicator dbHealthIndicator(Store store, Diagnosis diagnosis) {
    return store.isShared()
        ? () ->
            Health.status(diagnosis.storeProblem().isEmpty() ? Status.UP : DEGRADED)
                .withDetail("database", "PostgreSQL")
                .build()
        : new DataSourceHealthIndicator(store.dataSource());
  }

  @Bean
  InfoContributor pgquiverInfo(Engine engine) {
    return info ->
        info.withDetail(
            "pgquiver",
            Map.of(
                "version",
                Version.TEXT,
                "threads",
                engine.settings().threads(),
                "epoll",
                Loops.isNative()));
  }
}
