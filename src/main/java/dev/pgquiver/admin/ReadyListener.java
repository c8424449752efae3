package dev.pgquiver.admin;

import dev.pgquiver.admin.console.Console;
import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.protocol.Version;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.event.ApplicationReadyEvent;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/** Gives the engine its console, and says when the dashboard is ready too. */
@Component
class ReadyListener {
  private static final Logger LOG = LoggerFactory.getLogger(ReadyListener.class);

  private final Engine engine;
  private final ApplianceProperties properties;

  ReadyListener(Engine engine, ApplianceProperties properties, Console console) {
    this.engine = engine;
    this.properties = properties;
    engine.setConsole(console::run);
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
}
