package dev.pgquiver.admin;

import dev.pgquiver.admin.console.Console;
import dev.pgquiver.admin.service.ApplianceProperties;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.Version;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.event.ApplicationReadyEvent;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/**
 * Opens the Postgres ports once the configuration is in force, and drains them before anything else
 * stops.
 */
@Component
class EngineLifecycle implements SmartLifecycle {
  private static final Logger LOG = LoggerFactory.getLogger(EngineLifecycle.class);

  private final Engine engine;
  private final ApplianceProperties properties;

  EngineLifecycle(Engine engine, ApplianceProperties properties, Console console) {
    this.engine = engine;
    this.properties = properties;
    engine.setConsole(console::run);
  }

  @Override
  public void start() {
    engine.start();
  }

  @EventListener
  void announce(ApplicationReadyEvent ready) {
    LOG.info(
        "pgquiver {} is ready on {}: Postgres on TCP {} and QUIC {}, dashboard on {} {}",
        Version.TEXT,
        properties.listenHost(),
        engine.tcpPort(),
        engine.quicPort(),
        properties.https() ? "HTTPS" : "HTTP",
        ready.getApplicationContext().getEnvironment().getProperty("local.server.port"));
  }

  @Override
  public void stop() {
    engine.drain(properties.shutdownTimeout());
    engine.close();
  }

  @Override
  public boolean isRunning() {
    return engine.isAccepting();
  }
}
