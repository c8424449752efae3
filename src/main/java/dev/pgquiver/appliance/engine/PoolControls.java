package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.PooledServer;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.transport.Loops;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Pauses, drains, disables and reconnects this appliance's pools, and waits for the effect. A pool
 * that the wildcard has not made here has nothing to wait for.
 */
public final class PoolControls {
  private static final Duration RELEASE_LIMIT = Duration.ofSeconds(6);

  private final Pools pools;
  private final Loops loops;

  PoolControls(Pools pools, Loops loops) {
    this.pools = pools;
    this.loops = loops;
  }

  public Controls current() {
    return pools.controls();
  }

  /** Puts in force what another appliance, or an earlier run of this one, has been told. */
  public void merge(Controls others) {
    if (pools.changeControls(now -> now.merge(others))) {
      Waits.forLoops(loops);
    }
  }

  private void set(List<String> names, String backend, boolean on, Control.Kind... kinds) {
    pools.changeControls(
        now -> {
          long stamp = now.nextStamp();
          List<Control> changes = new ArrayList<>();
          for (String name : names) {
            for (Control.Kind kind : kinds) {
              changes.add(checked(new Control(name, kind, backend, on, stamp)));
            }
          }
          return now.merge(new Controls(changes));
        });
    Waits.forLoops(loops);
  }

  private Control checked(Control control) {
    if (pools.config().serving(control.pool()) == null) {
      throw Refusal.noSuch("pool", control.pool());
    }
    if (!Controls.hasTarget(control, pools.config())) {
      throw Refusal.noSuch("backend", control.target());
    }
    return control;
  }

  /** Holds new transactions back. */
  public void pause(List<String> names) {
    set(names, "", true, Control.Kind.PAUSE);
  }

  /** Closes the connections of paused pools until they are resumed. Pinned sessions keep theirs. */
  public void release(List<String> names) {
    set(names, "", true, Control.Kind.RELEASE);
  }

  public void resume(List<String> names) {
    set(names, "", false, Control.Kind.PAUSE, Control.Kind.RELEASE);
  }

  /** A disabled pool turns new clients away, and serves those that it has. */
  public void setDisabled(String name, boolean disabled) {
    set(List.of(name), "", disabled, Control.Kind.DISABLE);
  }

  public void setDrained(String name, String backend, boolean drained) {
    set(List.of(name), backend, drained, Control.Kind.DRAIN);
  }

  /** Has every server connection replaced as soon as it is free. */
  public void reconnect(String name) {
    pools.family(name).forEach(Pool::reconnect);
  }

  private List<Pool> familiesOf(List<String> names) {
    return names.stream().flatMap(name -> pools.family(name).stream()).toList();
  }

  /** The paused pools that still have transactions running, and how many. */
  public Map<String, Integer> stillRunning() {
    Map<String, Integer> running = new HashMap<>();
    List<Pool> waiting =
        pools.pools().stream().filter(pool -> pool.isPaused() && pool.running() > 0).toList();
    waiting.forEach(pool -> running.merge(pool.name(), pool.running(), Integer::sum));
    if (current().isOn(Config.WILDCARD, false, Control.Kind.PAUSE, "")) {
      waiting.stream()
          .filter(pool -> !pools.config().pools().containsKey(pool.name()))
          .forEach(pool -> running.merge(Config.WILDCARD, pool.running(), Integer::sum));
    }
    return running;
  }

  /** Waits for the running transactions of paused pools. They stay paused either way. */
  public void awaitPaused(List<String> names, Duration limit) {
    List<Pool> family = familiesOf(names);
    String name = String.join(", ", names);
    if (!Waits.until(
        limit, () -> family.stream().allMatch(pool -> pool.running() == 0 || !pool.isPaused()))) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "pool \""
              + name
              + "\" is paused, but still has "
              + Spelling.some(family.stream().mapToInt(Pool::running).sum(), "transaction")
              + " running after "
              + Timeouts.inWords(limit.toMillis())
              + "; end their sessions, pause again to wait longer, or resume");
    }
    if (!family.stream().allMatch(Pool::isPaused)) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "pool \"" + name + "\" was resumed before its transactions had ended");
    }
  }

  /** Waits a few seconds for the connections of released pools to close. */
  public void awaitReleased(List<String> names) {
    List<Pool> family = familiesOf(names);
    Waits.until(
        RELEASE_LIMIT,
        () -> family.stream().noneMatch(pool -> pool.isPaused() && pool.hasFreeConnections()));
  }

  /** Waits until no connection is left that is due to be closed. */
  public void awaitClosed(String name, Duration limit) {
    List<Pool> family = pools.family(name);
    if (!Waits.until(
        limit, () -> family.stream().flatMap(Pool::servers).noneMatch(PooledServer::isStale))) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "old server connections of pool \""
              + name
              + "\" are still in use after "
              + Timeouts.inWords(limit.toMillis())
              + "; end the sessions that hold them");
    }
  }
}
