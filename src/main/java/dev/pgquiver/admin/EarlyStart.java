package dev.pgquiver.admin;

import dev.pgquiver.admin.accounts.Accounts;
import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.configuration.Configuration;
import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.appliance.engine.Engine;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * All that clients need, from the store to the open ports. It starts before Spring, which takes
 * several times as long.
 */
final class EarlyStart implements AutoCloseable {
  final DataDirectory directory;
  final Store store;
  final EventLog events;
  final Engine engine;
  final Configuration configuration;
  final Accounts accounts;
  final SessionIds sessionIds;

  private final Duration shutdownTimeout;
  private final Deque<Runnable> stops = new ArrayDeque<>();

  /** Returns when the Postgres ports accept. If it throws, nothing is left open. */
  EarlyStart(ApplianceProperties properties) {
    shutdownTimeout = properties.shutdownTimeout();
    try {
      directory = new DataDirectory(Path.of(properties.dataDir()), properties.secretKey());
      stops.push(directory::close);
      store = new Store(directory);
      stops.push(store::close);
      store.migrate();
      events = new EventLog(new EventStore(store));
      stops.push(events::close);
      engine = new Engine(properties.forEngine(directory), events);
      stops.push(engine::close);
      configuration = new Configuration(engine, store, events, directory, properties);
      accounts = new Accounts(store, engine, properties);
      configuration.onChange(accounts::refresh);
      sessionIds = new SessionIds(store, engine);
      stops.push(sessionIds::close);
      engine.start();
    } catch (RuntimeException failure) {
      stops.forEach(Runnable::run);
      throw failure;
    }
  }

  /** Returns when running transactions have finished, or have had their time. */
  synchronized void stopServing() {
    if (engine.isAccepting()) {
      engine.drain(shutdownTimeout);
    }
    engine.close();
  }

  @Override
  public synchronized void close() {
    stopServing();
    while (!stops.isEmpty()) {
      stops.pop().run();
    }
  }
}
