package dev.pgquiver.admin.fleet;

import dev.pgquiver.appliance.engine.Control;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.PoolControls;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.core.config.Refusal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** Pauses, drains, disables and reconnects pools on every appliance, and waits for the effect. */
public final class FleetControls {
  private static final Duration MARGIN = Duration.ofSeconds(20);

  /** What each appliance does, or waits for, by itself. */
  enum Step {
    AWAIT_PAUSED,
    AWAIT_RELEASED,
    AWAIT_CLOSED,
    RECONNECT,
    END_SESSIONS,
    EMPTY_CACHE
  }

  record Order(Step step, List<String> pools, long limitMs) {}

  record Running(Map<String, Integer> byPool) {}

  private static final Call<Boolean, Running> RUNNING =
      Call.of("still-running", Boolean.class, Running.class).within(Duration.ofSeconds(1));
  private static final Call<Order, Boolean> ORDER = Call.of("order", Order.class, Boolean.class);
  private static final Call<String, Boolean> HAS_POOL =
      Call.of("has-pool", String.class, Boolean.class);

  private final Engine engine;
  private final PoolControls own;
  private final SharedControls shared;
  private final FleetCalls calls;
  private final Runnable store;

  /** {@code store} has the controls written to the store, if that can be done at once. */
  public FleetControls(Engine engine, SharedControls shared, Runnable store) {
    this.engine = engine;
    this.own = engine.controls();
    this.shared = shared;
    this.calls = new FleetCalls(engine.fleet());
    this.store = store;
    engine.fleet().serve(ORDER, this::carryOut);
    engine.fleet().serve(RUNNING, any -> new Running(own.stillRunning()));
    engine.fleet().serve(HAS_POOL, name -> engine.findPool(name).isPresent());
  }

  private boolean carryOut(Order order) {
    Duration limit = Duration.ofMillis(order.limitMs);
    switch (order.step) {
      case AWAIT_PAUSED -> own.awaitPaused(order.pools, limit);
      case AWAIT_RELEASED -> own.awaitReleased(order.pools);
      case AWAIT_CLOSED -> order.pools.forEach(pool -> own.awaitClosed(pool, limit));
      case RECONNECT -> order.pools.forEach(own::reconnect);
      case EMPTY_CACHE -> order.pools.forEach(engine::emptyCache);
      case END_SESSIONS -> order.pools.forEach(engine::endAll);
    }
    return true;
  }

  private void everywhere(Step step, List<String> pools, Duration limit) {
    calls.ask(ORDER.within(limit.plus(MARGIN)), new Order(step, pools, limit.toMillis()), null);
  }

  /** One that the wildcard has made may exist on one appliance only, or be paused and gone. */
  private List<String> existing(List<String> pools) {
    for (String name : pools) {
      if (!engine.config().pools().containsKey(name)
          && !own.current().mentions(name)
          && calls.ask(HAS_POOL, name, null).stream().noneMatch(has -> has)) {
        throw Refusal.noSuch("pool", name);
      }
    }
    return pools;
  }

  /** Makes a change of this appliance's controls, and has all others take it. */
  public void change(List<String> pools, Runnable change) {
    existing(pools);
    change.run();
    shared.spread();
    store.run();
  }

  /** Holds new transactions back. */
  void pause(List<String> pools) {
    change(pools, () -> own.pause(pools));
  }

  /** Waits for the running transactions. The pools stay paused either way. */
  void awaitPaused(List<String> pools, Duration limit) {
    everywhere(Step.AWAIT_PAUSED, pools, limit);
  }

  public boolean isPaused(String pool) {
    return own.current()
        .isOn(pool, !engine.config().pools().containsKey(pool), Control.Kind.PAUSE, "");
  }

  /** The pools whose pause is in force but still waits, and for how many transactions. */
  public Map<String, Integer> pausing() {
    Map<String, Integer> running = new TreeMap<>();
    if (own.current().hasPause()) {
      engine.fleet().ask(RUNNING, true, name -> true).stream()
          .flatMap(each -> each.byPool.entrySet().stream())
          .forEach(pool -> running.merge(pool.getKey(), pool.getValue(), Integer::sum));
    }
    return running;
  }

  /** Closes the connections of paused pools until they are resumed. */
  public void release(List<String> pools) {
    change(pools, () -> own.release(pools));
    everywhere(Step.AWAIT_RELEASED, pools, Duration.ZERO);
  }

  public void resume(List<String> pools) {
    change(pools, () -> own.resume(pools));
  }

  public void setDisabled(String pool, boolean disabled) {
    change(List.of(pool), () -> own.setDisabled(pool, disabled));
  }

  public void setDrained(String pool, String backend, boolean drained) {
    change(List.of(pool), () -> own.setDrained(pool, backend, drained));
  }

  public void awaitClosed(List<String> pools, Duration limit) {
    everywhere(Step.AWAIT_CLOSED, existing(pools), limit);
  }

  public void reconnect(List<String> pools) {
    everywhere(Step.RECONNECT, existing(pools), Duration.ZERO);
  }

  public void emptyCache(String pool) {
    everywhere(Step.EMPTY_CACHE, existing(List.of(pool)), Duration.ZERO);
  }

  public void endSessions(List<String> pools) {
    everywhere(Step.END_SESSIONS, existing(pools), Duration.ZERO);
  }

  /** The pools of each database server, by its address as {@code GET /servers} gives it. */
  public Map<String, List<String>> poolsByServer() {
    Map<String, List<String>> servers = new TreeMap<>();
    engine
        .config()
        .pools()
        .forEach(
            (name, pool) ->
                pool.backends().stream()
                    .map(backend -> backend.address().toLowerCase(Locale.ROOT))
                    .distinct()
                    .forEach(
                        address ->
                            servers.computeIfAbsent(address, key -> new ArrayList<>()).add(name)));
    return servers;
  }

  public List<String> poolsOn(String server) {
    List<String> pools = poolsByServer().get(server.toLowerCase(Locale.ROOT));
    if (pools == null) {
      throw Refusal.noSuch("server", server);
    }
    return pools;
  }
}
