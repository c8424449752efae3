package dev.pgquiver.admin;

import dev.pgquiver.admin.fleet.Enrolment;
import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.admin.store.Snapshot;
import dev.pgquiver.admin.store.SnapshotIndex;
import dev.pgquiver.admin.store.SnapshotStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.store.StoreProbe;
import dev.pgquiver.admin.store.StoreVersion;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.transport.SetupException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What an appliance starts from: its local copy if it may, and otherwise its store, for which
 * clients then have to wait.
 *
 * @param roster null unless it is in a fleet
 * @param copied whether the store has yet to be opened
 */
record FirstState(Snapshot snapshot, Enrolment.@Nullable Roster roster, boolean copied) {
  static FirstState alone(DataDirectory directory, Store store, LocalCopy copy) {
    copy.requireNoFleet();
    Optional<StoreVersion> stored = directory.inspectStore().version();
    return SnapshotIndex.read(copy)
        .filter(snapshot -> stored.equals(Optional.of(snapshot.version())))
        .map(snapshot -> new FirstState(snapshot, null, true))
        .orElseGet(() -> new FirstState(load(store, copy), null, false));
  }

  static FirstState inFleet(
      DataDirectory directory, Store store, LocalCopy copy, Enrolment enrolment) {
    Optional<Enrolment.Roster> roster = enrolment.remembered();
    Optional<Snapshot> copied = roster.flatMap(known -> SnapshotIndex.read(copy));
    if (copied.isPresent()) {
      return new FirstState(copied.get(), roster.get(), true);
    }
    try {
      if (StoreProbe.of(store.address(), directory.vault()).requireKnown(store.address()).isUnused()
          && directory.acknowledged() > 0) {
        throw new SetupException(
            directory.path()
                + " holds a configuration, and "
                + store.address().name()
                + " none; move it there with a backup and restore, or start with an empty data"
                + " directory");
      }
      store.open();
      new SnapshotStore(store).version(StoreVersion.newStamp());
      Enrolment.Roster joined = enrolment.join();
      return new FirstState(load(store, copy), joined, false);
    } catch (Refusal away) {
      throw new SetupException(
          String.valueOf(away.getMessage())
              .replace(
                  "pools keep serving as they are",
                  SnapshotIndex.isIn(copy)
                      ? "the copy in the data directory is of another name or PGQUIVER_SECRET_KEY"
                      : "an appliance needs it for its first start"));
    }
  }

  private static Snapshot load(Store store, LocalCopy copy) {
    store.open();
    Snapshot snapshot = new SnapshotStore(store).load(null);
    SnapshotIndex.write(copy, snapshot);
    return snapshot;
  }
}
