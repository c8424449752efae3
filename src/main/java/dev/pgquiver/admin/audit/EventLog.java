package dev.pgquiver.admin.audit;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.EventStore.Entry;
import dev.pgquiver.admin.store.Found;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.transport.Faults;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes events to the log and the store. Those that are not an operator's go by a thread of its
 * own, each second.
 */
public final class EventLog implements Journal, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger("dev.pgquiver.events");
  private static final int MAX_WAITING = 10_000;
  private static final int TURNS_PER_MINUTE = 60;
  private static final int SAVE_LIMIT_SECONDS = 3;

  /** The operators' actions that the store has yet to get, which must outlast a restart. */
  private static final String UNSAVED = "events";

  private record Action(Instant time, Event event) {}

  private final EventStore store;
  private final LocalCopy copy;
  private List<Action> kept;
  private final ScheduledExecutorService writer =
      Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("pgquiver-events", true));
  private final BlockingQueue<String> lines = new LinkedBlockingQueue<>(MAX_WAITING);
  private final AtomicLong linesDropped = new AtomicLong();

  // Guarded by repeats, under which nothing waits.
  private final Repeats repeats;
  private final Map<Long, Entry> unsaved = new LinkedHashMap<>();
  private final Map<Long, Entry> unlogged = new LinkedHashMap<>();

  private int turns;
  private boolean untrimmed = true;
  private volatile @Nullable String problem;

  public EventLog(EventStore store, LocalCopy copy, String appliance) {
    this.store = store;
    this.copy = copy;
    this.repeats = new Repeats(appliance);
    this.kept = copy.read(UNSAVED, Action[].class).map(List::of).orElse(List.of());
    kept.forEach(action -> keep(repeats.list(action.event, action.time)));
    writer.scheduleWithFixedDelay(Faults.guarded(this::takeTurn), 1, 1, SECONDS);
  }

  @Override
  public void note(Event event) {
    synchronized (repeats) {
      Entry entry = repeats.count(event, Instant.now());
      keep(entry);
      if (entry.count() == 1) {
        log(lineOf(entry));
      } else {
        unlogged.put(entry.id(), entry);
      }
    }
  }

  @Override
  public void log(String line) {
    if (!lines.offer(line)) {
      linesDropped.incrementAndGet();
    }
  }

  /**
   * For an operator's action. When it returns, that is in the log and, unless the store has failed,
   * on the disk.
   */
  public void record(List<Event> events) {
    List<Entry> entries;
    synchronized (repeats) {
      entries = events.stream().map(event -> repeats.list(event, Instant.now())).toList();
      entries.forEach(this::keep);
    }
    entries.forEach(entry -> LOG.info("{}", lineOf(entry)));
    // A pause must not wait for a store that has just gone.
    if (!writer.isShutdown()) {
      CompletableFuture.runAsync(this::save, writer)
          .completeOnTimeout(null, SAVE_LIMIT_SECONDS, SECONDS)
          .join();
    }
  }

  private void keep(Entry entry) {
    unsaved.put(entry.id(), entry);
    if (unsaved.size() > MAX_WAITING) {
      unsaved.remove(unsaved.keySet().iterator().next());
    }
  }

  private static String lineOf(Entry entry) {
    Event event = entry.event();
    return "%s %s actor=%s%s target=%s%s%s"
        .formatted(
            event.action(),
            Spelling.of(event.outcome()),
            Event.quoted(event.actor()),
            event.address() == null ? "" : " address=" + event.address(),
            Event.quoted(event.target()),
            entry.count() == 1 ? "" : " count=" + entry.count(),
            event.detail() == null ? "" : " detail=" + Event.quoted(event.detail()));
  }

  private void takeTurn() {
    boolean minute = ++turns % TURNS_PER_MINUTE == 0;
    writeLines(minute);
    save();
    if (minute) {
      trim();
    }
  }

  private void writeLines(boolean withRepeats) {
    synchronized (repeats) {
      repeats.closeOld(Instant.now());
      if (withRepeats) {
        unlogged.values().forEach(entry -> log(lineOf(entry)));
        unlogged.clear();
      }
    }
    List<String> due = new ArrayList<>();
    lines.drainTo(due);
    due.forEach(line -> LOG.info("{}", line));
    long dropped = linesDropped.getAndSet(0);
    if (dropped > 0) {
      LOG.warn("{} lines came too fast for the log, and were left out", dropped);
    }
  }

  private synchronized void save() {
    List<Entry> due;
    synchronized (repeats) {
      due = List.copyOf(unsaved.values());
    }
    List<Entry> batch = due;
    if (!due.isEmpty() && tryStore(() -> store.save(batch))) {
      untrimmed = true;
      synchronized (repeats) {
        due.forEach(entry -> unsaved.remove(entry.id(), entry));
      }
      due = List.of();
    }
    List<Action> actions =
        due.stream()
            .filter(Entry::byOperator)
            .map(entry -> new Action(entry.time(), entry.event()))
            .toList();
    if (!actions.equals(kept) && copy.write(UNSAVED, actions)) {
      kept = actions;
    }
  }

  private synchronized void trim() {
    untrimmed = untrimmed && !tryStore(store::trim);
  }

  private boolean tryStore(Runnable writing) {
    try {
      writing.run();
      problem = null;
    } catch (Refusal failure) {
      problem = failure.getMessage();
    }
    return problem == null;
  }

  /** Why events are not reaching the disk. */
  public Optional<String> problem() {
    return Optional.ofNullable(problem);
  }

  /** If there are {@code pools}, only theirs. */
  public Found<Entry> find(EventStore.Filter filter, List<String> pools, int offset, int limit) {
    save();
    return store.find(filter, pools, offset, limit);
  }

  /** Those that the stored events tell of. */
  List<String> pools() {
    return store.pools();
  }

  @Override
  public void close() {
    // An interrupt would close H2's file.
    writer.shutdown();
    writeLines(true);
    save();
  }
}
