package dev.pgquiver.admin;

import com.zaxxer.hikari.HikariDataSource;
import dev.pgquiver.admin.service.ApplianceProperties;
import dev.pgquiver.admin.service.Configuration;
import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.config.Documents;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.Refusal;
import dev.pgquiver.transport.SetupException;
import java.nio.file.Path;
import java.security.Security;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.jackson.autoconfigure.JsonMapperBuilderCustomizer;
import org.springframework.boot.web.server.PortInUseException;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.scheduling.annotation.EnableScheduling;

/** The Spring application that {@code serve} runs. */
@SpringBootApplication(proxyBeanMethods = false)
@EnableConfigurationProperties(ApplianceProperties.class)
@EnableScheduling
public class Appliance {
  /** An appliance that has started. Closing it lets running transactions finish. */
  public record Running(Engine engine, Configuration configuration, Runnable stop) {
    public void close() {
      stop.run();
    }
  }

  /** Returns when all three ports accept. A failure is a {@link SetupException} of one line. */
  public static Running start(String... arguments) {
    // Host names of backends are followed as they change.
    Security.setProperty("networkaddress.cache.ttl", "4");
    Security.setProperty("networkaddress.cache.negative.ttl", "1");
    SpringApplication application = new SpringApplication(Appliance.class);
    application.setRegisterShutdownHook(false);
    try {
      ConfigurableApplicationContext context = application.run(arguments);
      return new Running(
          context.getBean(Engine.class), context.getBean(Configuration.class), context::close);
    } catch (RuntimeException failure) {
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
      if (cause instanceof org.flywaydb.core.api.exception.FlywayValidateException) {
        return "the data directory was written by another version of pgquiver; run that version or"
            + " a later one";
      }
    }
    return "cannot start: "
        + String.valueOf(NestedExceptionUtils.getMostSpecificCause(failure))
            .lines()
            .findFirst()
            .orElse("");
  }

  @Bean
  DataDirectory dataDirectory(ApplianceProperties properties) {
    return new DataDirectory(Path.of(properties.dataDir()), properties.secretKey());
  }

  @Bean
  HikariDataSource dataSource(DataDirectory directory) {
    HikariDataSource connections = new HikariDataSource();
    connections.setJdbcUrl(directory.jdbcUrl());
    connections.setUsername("sa");
    connections.setPassword("");
    connections.setMaximumPoolSize(2);
    connections.setConnectionTimeout(5_000);
    return connections;
  }

  @Bean
  Engine engine(ApplianceProperties properties, DataDirectory directory) {
    return new Engine(properties.forEngine(directory));
  }

  @Bean
  JsonMapperBuilderCustomizer enumsAsInDocuments() {
    return Documents::spellEnums;
  }
}
