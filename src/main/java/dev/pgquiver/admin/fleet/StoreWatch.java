package dev.pgquiver.admin.fleet;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.admin.store.MemberStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.appliance.engine.Controls;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.fleet.Member;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.SetupException;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import org.jspecify.annotations.Nullable;

/** Each second, tells a fleet's store that this appliance lives, and takes what is new there. */
public final class StoreWatch implements AutoCloseable {
  private static final long STALE_NANOS = SECONDS.toNanos(6);
  private static final long GAP_NANOS = SECONDS.toNanos(3);

  /** Since when the store has shown this count of an appliance's beats. */
  private record Seen(long beats, long since) {}

  private final ScheduledExecutorService thread =
      Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("pgquiver-store", true));
  private final Engine engine;
  private final Store store;
  private final MemberStore members;
  private final Enrolment enrolment;
  private final SharedState state;
  private final SharedControls controls;
  private final Map<String, Seen> seen = new HashMap<>();
  private long watchedSince;
  private long watchedAt = System.nanoTime() - GAP_NANOS;
  private String storeId;
  private Enrolment.@Nullable Roster roster;
  private volatile @Nullable String problem;

  public StoreWatch(
      Engine engine, Store store, Enrolment enrolment, SharedState state, SharedControls controls) {
    this.engine = engine;
    this.store = store;
    this.members = new MemberStore(store);
    this.enrolment = enrolment;
    this.state = state;
    this.controls = controls;
    this.storeId = state.current().version().store();
  }

  /** {@code afterwards} runs after each look that has succeeded. */
  public void start(Runnable afterwards) {
    thread.scheduleWithFixedDelay(
        Faults.guarded(
            () -> {
              try {
                look();
                afterwards.run();
              } catch (Refusal | SetupException | InvalidConfig failure) {
                problem = failure.getMessage();
              }
              rememberMembers();
            }),
        0,
        1,
        SECONDS);
  }

  /** Why this appliance cannot use the store. */
  public Optional<String> problem() {
    return store.problem().or(() -> Optional.ofNullable(problem)).or(state::split);
  }

  /** Throws if the store cannot be used. */
  public synchronized void look() {
    Controls stored = store.open().controls();
    state.refresh();
    Member self = engine.fleet().self();
    String id = state.current().version().store();
    if (!id.equals(storeId) || !members.beat(self)) {
      enrolment.requireOwnStore();
      Member listed = enrolment.register(self);
      if (listed.number() != self.number()) {
        engine.numberSessionsAfter(listed.idsAfter());
      }
      engine.fleet().become(listed, id);
      storeId = id;
    }
    Controls all = controls.merge(stored);
    if (!all.equals(stored)) {
      members.addControls(all);
    }
    noteBeats(members.all());
    problem = null;
  }

  /** Only this appliance's own clock is used, and only for as long as it has kept looking. */
  private void noteBeats(List<MemberStore.Registration> registered) {
    long now = System.nanoTime();
    watchedSince = now - watchedAt >= GAP_NANOS ? now : watchedSince;
    watchedAt = now;
    Map<String, Seen> before = Map.copyOf(seen);
    seen.clear();
    Set<String> beating = new HashSet<>();
    for (MemberStore.Registration each : registered) {
      Seen last = before.get(each.member().name());
      Seen next = last != null && last.beats == each.beats() ? last : new Seen(each.beats(), now);
      seen.put(each.member().name(), next);
      if (now - next.since < STALE_NANOS) {
        beating.add(each.member().name());
      }
    }
    engine
        .fleet()
        .noteRegistered(
            registered.stream().map(MemberStore.Registration::member).toList(),
            now - watchedSince < STALE_NANOS ? null : beating);
  }

  private void rememberMembers() {
    Enrolment.Roster now = new Enrolment.Roster(engine.fleet().self(), engine.fleet().everKnown());
    if (!now.equals(roster)) {
      enrolment.remember(now);
      roster = now;
    }
  }

  /**
   * Has the controls stored now, for appliances that are cut off or lose their disks. It waits a
   * second at most.
   */
  public void storeControls() {
    briefly(() -> members.addControls(engine.controls().current()));
  }

  /** Takes an appliance that is silent off the list, on all appliances. */
  public void remove(Member gone) {
    engine.fleet().noteRemoved(gone);
    briefly(() -> members.leave(gone));
  }

  private void briefly(Runnable writing) {
    if (store.isAvailable() && !thread.isShutdown()) {
      CompletableFuture.runAsync(writing, thread)
          .exceptionally(failure -> null)
          .completeOnTimeout(null, 1, SECONDS)
          .join();
    }
  }

  /** Notes in the store that this appliance has left. */
  @Override
  public void close() {
    briefly(
        () -> {
          thread.shutdown();
          members.leave(engine.fleet().self());
        });
    thread.shutdown();
  }
}
