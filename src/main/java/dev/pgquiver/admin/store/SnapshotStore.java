package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.config.Config;
import jakarta.persistence.LockModeType;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.data.domain.Sort;
import org.springframework.data.jpa.domain.Specification;

/**
 * The configuration with its history, the accounts and the tokens, under one {@link StoreVersion}.
 */
public final class SnapshotStore {
  private static final int REVISIONS_KEPT = 1_000;
  private static final Sort NEWEST_FIRST = Sort.by(Sort.Direction.DESC, "id");

  /** What the history says of a change of the configuration. */
  public record Note(String author, String summary, List<Revision.Change> changes) {}

  private final Store store;

  public SnapshotStore(Store store) {
    this.store = store;
  }

  /** A store that has no version yet gets its first, with this id. */
  public StoreVersion version(String idIfNew) {
    return store
        .read(() -> store.setting(SettingRow.VERSION, StoreVersion.class))
        .orElseGet(
            () ->
                store.settle(
                    SettingRow.VERSION,
                    StoreVersion.class,
                    () -> StoreVersion.first(idIfNew, latest().map(row -> row.id).orElse(0L))));
  }

  private Optional<RevisionRow> latest() {
    return revisionRows(0, 1).stream().findFirst();
  }

  private org.springframework.data.domain.Page<RevisionRow> revisionRows(int offset, int limit) {
    return store
        .rows(RevisionRow.Repository.class)
        .findAll(Specification.unrestricted(), Rows.window(offset, limit, NEWEST_FIRST));
  }

  /** The configuration of {@code known} is used again if it is still the one. */
  public Snapshot load(@Nullable Snapshot known) {
    version(StoreVersion.newStamp());
    return store.readAtOnce(
        () -> {
          StoreVersion version =
              store.setting(SettingRow.VERSION, StoreVersion.class).orElseThrow();
          return new Snapshot(
              version,
              latest().map(row -> row.author).orElse(""),
              known != null && known.version().configuration().equals(version.configuration())
                  ? known.config()
                  : partsAt(version.revision()),
              store
                  .rows(SettingRow.Repository.class)
                  .findById(SettingRow.ADMIN)
                  .map(row -> store.vault.open(row.content))
                  .orElse(null),
              store.rows(AccountRow.Repository.class).findAll().stream()
                  .collect(
                      Collectors.toMap(
                          row -> row.name,
                          row ->
                              new Snapshot.StoredAccount(
                                  row.role, store.vault.open(row.verifier)))),
              store.rows(TokenRow.Repository.class).findAll().stream()
                  .collect(Collectors.toMap(row -> row.hash, SnapshotStore::tokenOf)));
        });
  }

  private static ApiToken tokenOf(TokenRow row) {
    return new ApiToken(
        row.publicId,
        row.name,
        row.role,
        List.of(Store.parse(row.pools, String[].class)),
        row.madeAt,
        row.madeBy,
        row.expiresAt);
  }

  private Config partsAt(long revision) {
    return ConfigParts.join(
        store
            .rows(ConfigPartRow.Repository.class)
            .findAll(
                (row, is) ->
                    is.and(
                        is.le(row.get("addedIn"), revision),
                        is.or(
                            is.isNull(row.get("removedIn")),
                            is.gt(row.get("removedIn"), revision))))
            .stream()
            .collect(
                Collectors.toMap(
                    row -> new ConfigParts.Key(row.pool, row.part),
                    row -> store.vault.open(row.document))));
  }

  /**
   * Stores what differs between the two, in one transaction. The new version comes after those of
   * both. Empty if the store is no longer at {@code base}.
   *
   * @param note needed if the configuration differs
   */
  public Optional<Snapshot> save(Snapshot base, Snapshot next, @Nullable Note note) {
    return save(base, next, note, base.version().next(next.version(), note != null));
  }

  /**
   * The same for a snapshot that the store has lost. It keeps its version where it can, so that an
   * appliance with a later one still wins.
   */
  public Optional<Snapshot> putBack(Snapshot base, Snapshot lost) {
    long revision = lost.version().revision();
    Note note =
        new Note(
            lost.author(),
            "Put back revision " + revision + ", which the store had lost",
            List.of());
    boolean same = base.config().equals(lost.config());
    return lost.version().isAfter(base.version()) && (same || revision > base.version().revision())
        ? save(base, lost, revision > base.version().revision() ? note : null, lost.version())
        : save(base, lost, same ? null : note);
  }

  private Optional<Snapshot> save(
      Snapshot base, Snapshot next, @Nullable Note note, StoreVersion version) {
    ConfigParts.Edit parts = ConfigParts.between(base.config(), next.config());
    return store.writeAndGet(
        () -> {
          SettingRow locked =
              store
                  .entities()
                  .find(SettingRow.class, SettingRow.VERSION, LockModeType.PESSIMISTIC_WRITE);
          if (locked == null
              || !Store.parse(store.vault.open(locked.content), StoreVersion.class)
                  .equals(base.version())) {
            return Optional.empty();
          }
          locked.content = store.vault.seal(Store.json(version));
          if (note != null) {
            addRevision(version.revision(), note, parts);
          }
          saveLogins(base, next);
          return Optional.of(
              new Snapshot(
                  version,
                  note == null ? base.author() : note.author,
                  next.config(),
                  next.adminVerifier(),
                  next.accounts(),
                  next.tokens()));
        });
  }

  private void addRevision(long id, Note note, ConfigParts.Edit edit) {
    ConfigPartRow.Repository parts = store.rows(ConfigPartRow.Repository.class);
    RevisionRow.Repository revisions = store.rows(RevisionRow.Repository.class);
    revisions.delete((row, is) -> is.le(row.get("id"), id - REVISIONS_KEPT));
    parts.delete((row, is) -> is.le(row.get("removedIn"), id - REVISIONS_KEPT + 1));
    edit.removed().stream()
        .flatMap(
            key ->
                parts
                    .findOne(
                        (row, is) ->
                            is.and(
                                is.equal(row.get("pool"), key.pool()),
                                is.equal(row.get("part"), key.part()),
                                is.isNull(row.get("removedIn"))))
                    .stream())
        .toList()
        .forEach(row -> row.removedIn = id);
    edit.added()
        .forEach(
            (key, json) -> {
              ConfigPartRow row = new ConfigPartRow();
              row.id = UUID.randomUUID().toString();
              row.pool = key.pool();
              row.part = key.part();
              row.addedIn = id;
              row.document = store.vault.seal(json);
              store.entities().persist(row);
            });
    RevisionRow revision = new RevisionRow();
    revision.id = id;
    revision.author = note.author;
    revision.madeAt = Instant.now();
    revision.summary = note.summary;
    revision.changes = Store.json(note.changes);
    revisions.save(revision);
  }

  private void saveLogins(Snapshot base, Snapshot next) {
    if (next.adminVerifier() != null && !next.adminVerifier().equals(base.adminVerifier())) {
      store.putSetting(SettingRow.ADMIN, next.adminVerifier());
    }
    saveDifference(
        AccountRow.Repository.class,
        base.accounts(),
        next.accounts(),
        (name, account) -> {
          AccountRow row = new AccountRow();
          row.name = name;
          row.role = account.role();
          row.verifier = store.vault.seal(account.verifier());
          return row;
        });
    saveDifference(
        TokenRow.Repository.class,
        base.tokens(),
        next.tokens(),
        (hash, token) -> {
          TokenRow row = new TokenRow();
          row.hash = hash;
          row.publicId = token.id();
          row.name = token.name();
          row.role = token.role();
          row.pools = Store.json(token.pools());
          row.madeAt = requireNonNull(token.madeAt());
          row.madeBy = token.madeBy();
          row.expiresAt = token.expiresAt();
          return row;
        });
  }

  private <V, R> void saveDifference(
      Class<? extends Rows<R, String>> table,
      Map<String, V> before,
      Map<String, V> after,
      BiFunction<String, V, R> rowOf) {
    before.keySet().stream()
        .filter(key -> !after.containsKey(key))
        .forEach(key -> store.rows(table).deleteById(key));
    after.forEach(
        (key, value) -> {
          if (!value.equals(before.get(key))) {
            store.rows(table).save(rowOf.apply(key, value));
          }
        });
  }

  /** Newest first. */
  public Found<Revision> revisions(int offset, int limit) {
    store.requireAvailable();
    return store.read(
        () ->
            Found.of(
                revisionRows(offset, limit),
                row ->
                    new Revision(
                        row.id,
                        row.author,
                        row.madeAt,
                        row.summary,
                        List.of(Store.parse(row.changes, Revision.Change[].class)))));
  }

  public Optional<Config> configAt(long revision) {
    return store.readAtOnce(
        () ->
            store
                .rows(RevisionRow.Repository.class)
                .findById(revision)
                .map(row -> partsAt(revision)));
  }

  /** The highest id of a session under a release that kept that here. */
  public long sessionIdMark() {
    return store.read(
        () ->
            store
                .rows(SettingRow.Repository.class)
                .findById(SettingRow.SESSION_IDS)
                .map(row -> Long.valueOf(row.content))
                .orElse(0L));
  }
}
