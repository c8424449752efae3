package dev.pgquiver.admin;

import dev.pgquiver.admin.accounts.Accounts;
import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.configuration.Configuration;
import dev.pgquiver.admin.fleet.Enrolment;
import dev.pgquiver.admin.fleet.FleetControls;
import dev.pgquiver.admin.fleet.SharedControls;
import dev.pgquiver.admin.fleet.SharedState;
import dev.pgquiver.admin.fleet.StoreWatch;
import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.admin.store.SnapshotStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.store.StoreAddress;
import dev.pgquiver.admin.store.StoreProbe;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.EngineSettings;
import dev.pgquiver.core.config.Refusal;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * All that clients need, from the local copy to the open ports. It starts before Spring and
 * Hibernate, which take several times as long.
 */
final class EarlyStart implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(EarlyStart.class);

  final DataDirectory directory;
  final LocalCopy copy;
  final Store store;
  final EventLog events;
  final Engine engine;
  final SharedState state;
  final FleetControls controls;
  final Configuration configuration;
  final Accounts accounts;
  final SessionIds sessionIds;

  /** Null unless it is in a fleet. */
  final @Nullable StoreWatch watch;

  private final SharedControls sharedControls;
  private final CompletableFuture<Void> storeOpened;
  private final Duration shutdownTimeout;
  private final Deque<Runnable> stops = new ArrayDeque<>();

  /** Whether what the settings say of the configuration and of admin has been stored. */
  private volatile boolean settled;

  /** Returns when the Postgres ports accept. If it throws, nothing is left open. */
  EarlyStart(ApplianceProperties properties) {
    shutdownTimeout = properties.shutdownTimeout();
    try {
      Optional<StoreAddress> shared = properties.fleetStore();
      directory = new DataDirectory(Path.of(properties.dataDir()), properties.secretKey());
      stops.push(directory::close);
      EngineSettings settings = properties.forEngine(directory);
      copy = new LocalCopy(directory);
      store =
          new Store(
              shared.orElseGet(() -> StoreAddress.inDirectory(directory.path())),
              directory.vault());
      stops.push(store::close);
      Enrolment enrolment =
          shared.isEmpty() ? null : new Enrolment(properties, directory, store, copy);
      FirstState first =
          enrolment == null
              ? FirstState.alone(directory, store, copy)
              : FirstState.inFleet(directory, store, copy, enrolment);
      events = new EventLog(new EventStore(store), copy, settings.name());
      stops.push(events::close);
      engine = new Engine(settings, events);
      stops.push(engine::close);
      if (first.roster() != null) {
        engine
            .fleet()
            .join(
                first.roster().self(),
                first.snapshot().version().store(),
                first.roster().others(),
                engine.tls().authority(),
                settings.trustedProxies());
      }
      sharedControls = new SharedControls(engine, copy);
      state =
          new SharedState(
              engine,
              store,
              directory,
              copy,
              first.snapshot(),
              enrolment == null ? () -> {} : enrolment::requireOwnStore);
      state.onChange(sharedControls::keep);
      watch =
          enrolment == null
              ? null
              : new StoreWatch(engine, store, enrolment, state, sharedControls);
      controls =
          new FleetControls(
              engine, sharedControls, watch == null ? () -> {} : watch::storeControls);
      configuration = new Configuration(engine, state, store, events, directory, copy, properties);
      accounts = new Accounts(state, engine, directory.vault(), properties);
      sessionIds =
          new SessionIds(
              copy, engine, first.copied() ? 0 : new SnapshotStore(store).sessionIdMark());
      stops.push(sessionIds::close);
      if (watch != null) {
        stops.push(watch::close);
      }
      storeOpened = serve(first);
    } catch (RuntimeException failure) {
      stops.forEach(Runnable::run);
      throw failure;
    }
  }

  /** Opens the ports. The store comes first only if it has something that clients must not miss. */
  private CompletableFuture<Void> serve(FirstState first) {
    boolean othersAnswer = engine.fleet().start();
    boolean storeFirst =
        !first.copied()
            || configuration.isPending()
            || (store.isShared() && !othersAnswer && storeHasNews());
    if (storeFirst) {
      openStore();
    }
    engine.start();
    return storeFirst
        ? CompletableFuture.completedFuture(null)
        : CompletableFuture.runAsync(
            this::openStore,
            task -> new DefaultThreadFactory("pgquiver-store", true).newThread(task).start());
  }

  private boolean storeHasNews() {
    try {
      StoreProbe probe =
          StoreProbe.of(store.address(), directory.vault()).requireKnown(store.address());
      boolean same = probe.version().equals(Optional.of(state.current().version()));
      if (same) {
        sharedControls.merge(probe.controls());
      }
      return !same;
    } catch (Refusal away) {
      return false;
    }
  }

  private void openStore() {
    if (watch == null) {
      store.open();
      settle();
      return;
    }
    try {
      watch.look();
      settle();
    } catch (Refusal | StoreProbe.TooNew unusable) {
      // While a fleet is being upgraded, an appliance of the older release must be able to restart.
      if (unusable instanceof StoreProbe.TooNew
          && engine.fleet().standings().stream().allMatch(other -> other.silence() != null)) {
        throw unusable;
      }
      LOG.warn("Serving from the copy in the data directory: {}", unusable.getMessage());
    }
    watch.start(this::settle);
  }

  private void settle() {
    if (!settled) {
      configuration.followSettings();
      accounts.followSettings();
      settled = true;
    }
  }

  /** Returns when the store is open or known to be away. Throws if the appliance must not go on. */
  void awaitStore() {
    storeOpened.join();
  }

  /** Returns when running transactions have finished, or have had their time. */
  synchronized void stopServing() {
    if (engine.isAccepting()) {
      engine.drain(shutdownTimeout);
    }
    if (watch != null) {
      watch.close();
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
