package dev.pgquiver.admin.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.admin.store.Snapshot;
import dev.pgquiver.admin.store.SnapshotIndex;
import dev.pgquiver.admin.store.SnapshotStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.store.StoreAddress;
import dev.pgquiver.admin.store.StoreVersion;
import dev.pgquiver.admin.web.Silences;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.fleet.Answers;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.fleet.Replicated;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The {@link Snapshot} that is in force. A change commits in the store or not at all; the other
 * appliances then fetch it from this one, so that none has to wait for the store.
 */
public final class SharedState implements Replicated {
  public static final String NAME = "state";

  private static final Logger LOG = LoggerFactory.getLogger(SharedState.class);
  private static final int MAX_ATTEMPTS = 50;

  /** A change. {@code note} is given if it changes the configuration. */
  public record Edit(Snapshot next, SnapshotStore.@Nullable Note note) {
    public Edit(Snapshot next) {
      this(next, null);
    }
  }

  record Announcement(String from, String mark) {}

  /** Takes the digests of the pools that the asker has, which are then left out. */
  private static final Call<String[], String> FETCH =
      Call.of("snapshot", String[].class, String.class);

  private static final Call<Announcement, Boolean> ANNOUNCE =
      Call.of("changed", Announcement.class, Boolean.class);

  private final Engine engine;
  private final Store store;
  private final SnapshotStore snapshots;
  private final DataDirectory directory;
  private final LocalCopy copy;
  private final Runnable requireOwnStore;
  private final Object writers = new Object();
  private final List<Runnable> listeners = new CopyOnWriteArrayList<>();
  private volatile Snapshot current;
  private volatile @Nullable String problem;

  /** {@code requireOwnStore} throws if a store with another id is another fleet's. */
  public SharedState(
      Engine engine,
      Store store,
      DataDirectory directory,
      LocalCopy copy,
      Snapshot first,
      Runnable requireOwnStore) {
    this.engine = engine;
    this.store = store;
    this.snapshots = new SnapshotStore(store);
    this.directory = directory;
    this.copy = copy;
    this.requireOwnStore = requireOwnStore;
    this.current = first;
    engine.apply(first.config());
    engine.fleet().replicate(NAME, this);
    engine.fleet().serve(FETCH, this::describe);
    engine.fleet().serve(ANNOUNCE, this::follow);
  }

  public Snapshot current() {
    return current;
  }

  /** The listener runs now, and whenever another snapshot has been put in force. */
  public synchronized void onChange(Runnable listener) {
    listeners.add(listener);
    listener.run();
  }

  /** Why this appliance is behind the others. */
  public Optional<String> problem() {
    return Optional.ofNullable(problem);
  }

  /**
   * Stores an edit of the store's latest snapshot, and returns once every appliance that answers
   * has it in force. The editor runs again if another appliance has been faster.
   *
   * @return the snapshot that was edited
   */
  public Snapshot change(Function<Snapshot, Edit> editor) {
    Snapshot base = commit(editor);
    Answers<Boolean> answers =
        new FleetCalls(engine.fleet())
            .askOthers(ANNOUNCE, new Announcement(engine.settings().name(), mark()));
    Silences.note(
        answers.byName().keySet().stream()
            .filter(name -> !requireNonNull(answers.byName().get(name)))
            .toList());
    return base;
  }

  private Snapshot commit(Function<Snapshot, Edit> editor) {
    synchronized (writers) {
      for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        requireOneStore();
        Snapshot base = refresh();
        Edit edit = editor.apply(base);
        if (edit.next.equals(base) || save(base, edit)) {
          return base;
        }
      }
    }
    throw new Refusal(
        Refusal.Kind.UNAVAILABLE, "other appliances keep changing the store; try again");
  }

  private void requireOneStore() {
    // A fleet's store is tried each second anyway, so nobody need queue for one that has failed.
    if (store.problem().isPresent()) {
      store.requireAvailable();
    }
    store.openOrRefuse();
    Optional<String> split = split();
    if (split.isPresent()) {
      throw new Refusal(Refusal.Kind.UNAVAILABLE, split.get());
    }
  }

  /** Says so if another appliance writes to another database. Both would then lose changes. */
  public Optional<String> split() {
    String own = store.instance();
    return engine.fleet().standings().stream()
        .filter(other -> other.silence() == null && !own.isEmpty())
        .filter(
            other ->
                !Set.of(own, "").contains(instanceIn(other.marks().getOrDefault(NAME, mark()))))
        .map(
            other ->
                "appliance "
                    + other.member().name()
                    + " uses another database as its store; give all the same "
                    + StoreAddress.URL)
        .findFirst();
  }

  private static String instanceIn(String mark) {
    return mark.split(" ", 3)[2];
  }

  private boolean save(Snapshot base, Edit edit) {
    Snapshot mine = current;
    Optional<Snapshot> saved = snapshots.save(base, edit.next, edit.note);
    if (saved.isPresent() && !store.isShared()) {
      directory.markRevision(saved.get().version().revision());
    }
    saved.ifPresent(next -> adopt(next, mine));
    return saved.isPresent();
  }

  /** Puts the store's snapshot in force, and returns it. */
  public Snapshot refresh() {
    Snapshot mine = current;
    StoreVersion stored = snapshots.version(mine.version().store());
    if (stored.store().equals(mine.version().store())) {
      store.setForeign(false);
    }
    if (stored.equals(mine.version())) {
      return mine;
    }
    if (store.isShared() && !stored.store().equals(mine.version().store())) {
      requireOwnStore.run();
    }
    Snapshot theirs = snapshots.load(mine);
    if (store.isShared() && hasLost(theirs.version(), mine.version())) {
      return putBack(theirs, mine);
    }
    adopt(theirs, mine);
    return theirs;
  }

  /** As after a failover to a replica that was behind, or when the store has been emptied. */
  private static boolean hasLost(StoreVersion stored, StoreVersion mine) {
    return mine.isAfter(stored) || (stored.revision() == 0 && mine.revision() > 0);
  }

  private Snapshot putBack(Snapshot stored, Snapshot mine) {
    Optional<Snapshot> saved = snapshots.putBack(stored, mine);
    if (saved.isPresent()) {
      adopt(saved.get(), mine);
      LOG.warn("The store had lost changes that were in force; they have been stored again");
    }
    return saved.orElse(stored);
  }

  /** It replaces {@code seen} in any case, and a later snapshot only if it is later still. */
  private synchronized void adopt(Snapshot next, @Nullable Snapshot seen) {
    if (current != seen && !next.version().isAfter(current.version())) {
      return;
    }
    if (!next.config().equals(current.config())) {
      engine.apply(next.config());
    }
    current = next;
    problem = null;
    listeners.forEach(Runnable::run);
    SnapshotIndex.write(copy, next);
  }

  @Override
  public String mark() {
    StoreVersion version = current.version();
    return version.number() + " " + version.revision() + " " + store.instance();
  }

  /** The revision of the configuration in an appliance's mark. */
  public static long revisionIn(String mark) {
    return Long.parseLong(mark.split(" ")[1]);
  }

  private boolean isBehind(String mark) {
    return current.version().number() < Long.parseLong(mark.split(" ")[0]);
  }

  private String describe(String[] knownPools) {
    return Documents.tree(SnapshotIndex.of(current, Set.copyOf(List.of(knownPools))::contains))
        .toString();
  }

  @Override
  public void catchUp(String appliance, String theirMark) {
    if (!isBehind(theirMark)) {
      return;
    }
    Snapshot mine = current;

    try {
      engine
          .fleet()
          .askOne(appliance, FETCH, SnapshotIndex.digestsOf(mine).values().toArray(String[]::new))
          .flatMap(
              json ->
                  Documents.readJson(json.getBytes(UTF_8), SnapshotIndex.class).completedFrom(mine))
          .ifPresent(theirs -> adopt(theirs, null));
    } catch (InvalidConfig unknown) {
      problem =
          "this release cannot use the configuration of "
              + appliance
              + " ("
              + unknown.getMessage()
              + "); upgrade it";
    }
  }

  private boolean follow(Announcement news) {
    catchUp(news.from, news.mark);
    try {
      if (isBehind(news.mark) && store.isAvailable()) {
        refresh();
      }
    } catch (Refusal | InvalidConfig stillBehind) {
      // The answer says so.
    }
    return !isBehind(news.mark);
  }
}
