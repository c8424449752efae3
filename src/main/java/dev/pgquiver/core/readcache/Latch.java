package dev.pgquiver.core.readcache;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Opens once. Any thread may use it. */
public final class Latch {
  private @Nullable List<Runnable> waiting = new ArrayList<>(0);

  /** The action must not wait. */
  public synchronized void whenOpen(Runnable action) {
    if (waiting == null) {
      action.run();
    } else {
      waiting.add(action);
    }
  }

  synchronized void open() {
    List<Runnable> all = waiting;
    waiting = null;
    if (all != null) {
      all.forEach(Runnable::run);
    }
  }
}
