package dev.pgquiver.admin;

import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.fleet.Member;
import org.springframework.scheduling.annotation.Scheduled;

/**
 * Keeps a session's id from being used again after a restart, when a page or a script may still
 * hold it. The data directory has a mark that stays ahead of the ids, so a crash skips some.
 */
final class SessionIds implements AutoCloseable {
  private static final long AHEAD = 1_000_000;

  private static final String NAME = "session-ids";

  private final LocalCopy copy;
  private final Engine engine;
  private long mark;

  /** {@code storedMark} counts until the data directory has one. */
  SessionIds(LocalCopy copy, Engine engine, long storedMark) {
    this.copy = copy;
    this.engine = engine;
    Member self = engine.fleet().self();
    long last = copy.read(NAME, Long.class).orElse(storedMark);
    engine.numberSessionsAfter(self.hasId(last) ? last : self.idsAfter());
    stayAhead();
  }

  @Scheduled(fixedDelay = 2_000)
  synchronized void stayAhead() {
    if (engine.lastSessionId() > mark - AHEAD / 2 || engine.lastSessionId() < mark - AHEAD) {
      save(engine.lastSessionId() + AHEAD);
    }
  }

  private void save(long id) {
    mark = copy.write(NAME, id) ? id : mark;
  }

  /** Call it when no more sessions can begin. */
  @Override
  public synchronized void close() {
    save(engine.lastSessionId());
  }
}
