package dev.pgquiver.admin;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.accounts.Accounts;
import dev.pgquiver.admin.accounts.SingleSignOn;
import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.configuration.Configuration;
import dev.pgquiver.admin.fleet.FleetControls;
import dev.pgquiver.admin.fleet.SharedState;
import dev.pgquiver.admin.fleet.StoreWatch;
import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.store.Vault;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.transport.SetupException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.context.event.ApplicationEnvironmentPreparedEvent;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.jackson.autoconfigure.JsonMapperBuilderCustomizer;
import org.springframework.boot.web.server.PortInUseException;
import org.springframework.context.ApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.scheduling.annotation.EnableScheduling;

/** The Spring application that {@code serve} runs. */
@SpringBootApplication(proxyBeanMethods = false)
@EnableConfigurationProperties({ApplianceProperties.class, SingleSignOn.Settings.class})
@EnableScheduling
public class Appliance {
  /** An appliance that has started. Closing it lets running transactions finish. */
  public record Running(Engine engine, Configuration configuration, Runnable stop) {
    public void close() {
      stop.run();
    }
  }

  /**
   * Returns when all three ports accept. A failure is a {@link SetupException} of one line.
   *
   * @param serving gets what lets running transactions finish, as soon as there can be any
   */
  public static Running start(Consumer<Runnable> serving, String... arguments) {

    // Spring's own preloading would take the second core from the engine's.
    System.setProperty("spring.backgroundpreinitializer.ignore", "true");
    SpringApplication application = new SpringApplication(Appliance.class);
    application.setRegisterShutdownHook(false);

    AtomicReference<@Nullable EarlyStart> started = new AtomicReference<>();
    ApplicationListener<ApplicationEnvironmentPreparedEvent> startCore =
        prepared -> {
          EarlyStart core =
              new EarlyStart(
                  Binder.get(prepared.getEnvironment())
                      .bindOrCreate("pgquiver", ApplianceProperties.class));
          started.set(core);
          serving.accept(core::stopServing);
        };
    application.addListeners(startCore);
    application.addInitializers(
        context ->
            context.getBeanFactory().registerSingleton("core", requireNonNull(started.get())));

    try {
      ConfigurableApplicationContext context = application.run(arguments);
      EarlyStart core = requireNonNull(started.get());
      return new Running(
          core.engine,
          core.configuration,
          () -> {
            core.stopServing();
            context.close();
            core.close();
          });
    } catch (RuntimeException failure) {
      Optional.ofNullable(started.get()).ifPresent(EarlyStart::close);
      throw new SetupException(explain(failure), failure);
    }
  }

  private static String explain(Throwable failure) {
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      if (cause instanceof SetupException
          || cause instanceof InvalidConfig
          || cause instanceof Refusal) {
        return String.valueOf(cause.getMessage());
      }
      if (cause instanceof PortInUseException taken) {
        return "cannot listen on TCP port "
            + taken.getPort()
            + " for the dashboard; stop what uses it or set SERVER_PORT";
      }
      if (cause instanceof org.springframework.boot.context.properties.bind.BindException wrong) {
        return "the setting "
            + wrong.getName()
            + " has a value of the wrong kind; see docs/configuration.md";
      }
    }
    return "cannot start: "
        + String.valueOf(NestedExceptionUtils.getMostSpecificCause(failure))
            .lines()
            .findFirst()
            .orElse("");
  }

  @Bean(destroyMethod = "")
  DataDirectory dataDirectory(EarlyStart core) {
    return core.directory;
  }

  @Bean(destroyMethod = "")
  Store store(EarlyStart core) {
    return core.store;
  }

  @Bean(destroyMethod = "")
  DataSource dataSource(EarlyStart core) {
    return core.store.dataSource();
  }

  @Bean(destroyMethod = "")
  Engine engine(EarlyStart core) {
    return core.engine;
  }

  @Bean(destroyMethod = "")
  EventLog eventLog(EarlyStart core) {
    return core.events;
  }

  @Bean(destroyMethod = "")
  SessionIds sessionIds(EarlyStart core) {
    return core.sessionIds;
  }

  /** The dashboard's port opens only when the store has been tried. */
  @Bean
  SmartInitializingSingleton storeOpened(EarlyStart core) {
    return core::awaitStore;
  }

  @Bean
  SharedState sharedState(EarlyStart core) {
    return core.state;
  }

  @Bean
  FleetControls fleetControls(EarlyStart core) {
    return core.controls;
  }

  @Bean
  LocalCopy localCopy(EarlyStart core) {
    return core.copy;
  }

  @Bean(destroyMethod = "")
  @Nullable StoreWatch storeWatch(EarlyStart core) {
    return core.watch;
  }

  @Bean
  Vault vault(EarlyStart core) {
    return core.directory.vault();
  }

  @Bean
  Configuration configuration(EarlyStart core) {
    return core.configuration;
  }

  @Bean
  Accounts accounts(EarlyStart core) {
    return core.accounts;
  }

  @Bean
  JsonMapperBuilderCustomizer enumsAsInDocuments() {
    return Documents::spellEnums;
  }
}
