package dev.pgquiver.admin.metrics;

import dev.pgquiver.admin.service.PoolStatus;
import dev.pgquiver.admin.service.PoolStatuses;
import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.engine.BackendSnapshot;
import dev.pgquiver.engine.ClientCounts;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.PoolSnapshot;
import dev.pgquiver.engine.Version;
import dev.pgquiver.transport.Loops;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.info.InfoContributor;
import org.springframework.boot.health.contributor.CompositeHealthContributor;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthContributor;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.health.contributor.Status;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Actuator's health and info. Readiness looks at the ports alone, never at the backends. */
@Configuration(proxyBeanMethods = false)
class HealthChecks {
  @Bean
  HealthIndicator portsHealthIndicator(Engine engine) {
    return () ->
        Health.status(engine.isAccepting() ? Status.UP : Status.OUT_OF_SERVICE)
            .withDetail("tcp", engine.tcpPort())
            .withDetail("quic", engine.quicPort())
            .build();
  }

  @Bean
  CompositeHealthContributor poolsHealthContributor(Engine engine) {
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
            .map(pool -> new Entry(pool.name(), (HealthIndicator) () -> healthOf(pool)));
      }
    };
  }

  private static Health healthOf(PoolSnapshot pool) {
    PoolStatus status = new PoolStatuses.Counted(pool, ClientCounts.NONE).status();
    boolean serves =
        status.shardsWithoutPrimary().isEmpty()
            || status.backends().stream()
                .allMatch(
                    backend ->
                        backend.role() == BackendConfig.Role.REPLICA
                            && backend.health() == BackendSnapshot.State.UP);
    return Health.status(serves ? Status.UP : Status.DOWN)
        .withDetail("paused", status.paused())
        .withDetail("backends", status.backends())
        .build();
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
