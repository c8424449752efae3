package dev.pgquiver.admin;

import dev.pgquiver.admin.store.Store;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.Refusal;
import org.springframework.scheduling.annotation.Scheduled;

/**
 * Keeps a session's id from being used again after a restart, when a page or a script may still
 * hold it. The store has a mark that stays ahead of the ids, so a crash skips some.
 */
final class SessionIds implements AutoCloseable {
  private static final long AHEAD = 1_000_000;

  private final Store store;
  private final Engine engine;
  private long mark;

  SessionIds(Store store, Engine engine) {
    this.store = store;
    this.engine = engine;
    engine.numberSessionsAfter(store.sessionIdMark());
    stayAhead();
  }

  @Scheduled(fixedDelay = 2_000)
  synchronized void stayAhead() {
    if (engine.lastSessionId() > mark - AHEAD / 2) {
      save(engine.lastSessionId() + AHEAD);
    }
  }

  private void save(long id) {
    try {
      store.saveSessionIdMark(id);
      mark = id;
    } catch (Refusal storeFailed) {
      // Pools serve without the store, and this is tried again.
    }
  }

  /** Call it when no more sessions can begin. */
  @Override
  public synchronized void close() {
    save(engine.lastSessionId());
  }
}
