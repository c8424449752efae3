package dev.pgquiver.admin.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.transport.SetupException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.jdbc.core.JdbcTemplate;

/** What the store does on either database. */
abstract class StoreContract {
  static final Vault VAULT = new Vault("a key of sixteen and more");
  static final SnapshotStore.Note NOTE = new SnapshotStore.Note("ann", "Changed", List.of());

  @AutoClose final Store store;
  final SnapshotStore snapshots;
  final JdbcTemplate sql;

  StoreContract(StoreAddress address) {
    store = new Store(address, VAULT);
    store.open();
    snapshots = new SnapshotStore(store);
    sql = new JdbcTemplate(store.dataSource());
  }

  static PoolConfig pool(int size, int users) {
    return Documents.convert(
        Map.of(
            "size", size,
            "backends", List.of(Map.of("name", "main", "host", "db.example.com")),
            "users",
                IntStream.range(0, users)
                    .mapToObj(n -> Map.of("name", "user" + n, "password", "secret" + n))
                    .toList()),
        PoolConfig.class);
  }

  Snapshot save(Map<String, PoolConfig> pools) {
    Snapshot base = snapshots.load(null);
    return snapshots
        .save(base, base.withConfig(base.config().withPools(pools)), NOTE)
        .orElseThrow();
  }

  private long storedCharacters() {
    return sql.queryForObject("SELECT sum(length(document)) FROM config_part", Long.class);
  }

  @Test
  void theLastMigrationIsTheOneThatThisReleaseExpects() {
    assertThat(store.open().schema()).isEqualTo(StoreProbe.CURRENT);
  }

  @Test
  void everyRevisionComesBackAsItWasSaved() {
    List<Snapshot> saved =
        List.of(
            save(Map.of("shop", pool(5, 300))),
            save(Map.of("shop", pool(5, 301), "books", pool(1, 1))),
            save(Map.of("books", pool(2, 1))),
            save(Map.of()));
    saved.forEach(
        each -> assertThat(snapshots.configAt(each.version().revision())).contains(each.config()));
    assertThat(snapshots.load(null)).isEqualTo(saved.get(3));
    assertThat(snapshots.revisions(1, 2).entries())
        .extracting(Revision::id)
        .containsExactly(3L, 2L);
    assertThat(snapshots.configAt(5)).isEmpty();
  }

  @Test
  void anEditStoresLittleMoreThanItChanges() {
    save(Map.of("tenants", pool(5, 5_000), "shop", pool(1, 1)));
    long whole = storedCharacters();
    save(Map.of("tenants", pool(5, 5_000), "shop", pool(2, 1)));
    assertThat(storedCharacters() - whole).isLessThan(whole / 100);
    save(Map.of("tenants", pool(5, 5_001), "shop", pool(2, 1)));
    assertThat(storedCharacters() - whole).isLessThan(whole / 10);
  }

  @Test
  void ofChangesToOneVersionOneIsStored() {
    Snapshot base = snapshots.load(null);
    List<Snapshot> stored =
        IntStream.rangeClosed(1, 4)
            .mapToObj(
                size -> base.withConfig(base.config().withPools(Map.of("shop", pool(size, 1)))))
            .map(
                next ->
                    CompletableFuture.supplyAsync(
                        () -> snapshots.save(base, next, NOTE), task -> new Thread(task).start()))
            .toList()
            .stream()
            .flatMap(saving -> saving.join().stream())
            .toList();
    assertThat(stored).containsExactly(snapshots.load(null));
  }

  @Test
  void aSnapshotThatIsPutBackDoesNotPassForALaterOne() {
    Snapshot empty = snapshots.load(null);
    StoreVersion version = empty.version().next(empty.version(), true).next(empty.version(), true);
    Snapshot lost =
        new Snapshot(
            version, "ann", Config.EMPTY.withPool("shop", pool(1, 1)), null, Map.of(), Map.of());
    snapshots.putBack(empty, lost);
    assertThat(snapshots.load(null)).isEqualTo(lost);
  }

  @Test
  void accountsAndTokensChangeWithoutARevision() {
    Snapshot base = snapshots.load(null);
    ApiToken token =
        new ApiToken("id", "deploy", Role.OPERATOR, List.of("shop"), Instant.EPOCH, "ann", null);
    Snapshot with =
        snapshots
            .save(
                base,
                base.withAdmin("first")
                    .withAccount("ann", new Snapshot.StoredAccount(Role.VIEWER, "second"))
                    .withToken("hash", token),
                null)
            .orElseThrow();
    assertThat(snapshots.load(null)).isEqualTo(with);
    Snapshot without =
        snapshots
            .save(with, with.withAccount("ann", null).withToken("hash", null), null)
            .orElseThrow();
    assertThat(snapshots.load(null)).isEqualTo(without);
    assertThat(without.version().revision()).isZero();
  }

  @Test
  void noPasswordIsStoredInTheClearAndAWrongKeyIsNamed() {
    save(Map.of("shop", pool(1, 1)));
    assertThat(sql.queryForList("SELECT document FROM config_part").toString())
        .doesNotContain("secret0");
    assertThatThrownBy(() -> StoreProbe.of(store.address(), new Vault("another key of sixteen")))
        .isInstanceOf(SetupException.class)
        .hasMessageContaining("PGQUIVER_SECRET_KEY");
  }

  @Test
  void aStoreOfALaterReleaseIsRefused() {
    sql.update(
        "UPDATE \"flyway_schema_history\" SET \"version\" = '999' WHERE \"version\" = ?",
        "" + StoreProbe.CURRENT);
    assertThatThrownBy(store::open).hasMessageContaining("later version");
  }

  private static EventStore.Entry entry(
      long id, String actor, String action, String pool, boolean byOperator) {
    Instant time = Instant.ofEpochSecond(id);
    return new EventStore.Entry(
        id,
        time,
        new Event(actor, "10.0.0.1", action, pool, "Pool " + pool, Event.Outcome.OK, null),
        1,
        time,
        byOperator,
        "one");
  }

  @Test
  void noFloodPushesOutAnOperatorsAction() {
    EventStore events = new EventStore(store);
    events.save(
        IntStream.range(0, EventStore.KEPT + 10)
            .mapToObj(n -> entry(n, "u" + n, "login", "shop", n == 0))
            .toList());
    events.trim();
    assertThat(events.find(filter(null, null, null), List.of(), EventStore.KEPT - 1, 5).entries())
        .extracting(entry -> entry.event().actor())
        .containsExactly("u10", "u0");
  }

  private static EventStore.Filter filter(String action, String search, String appliance) {
    return new EventStore.Filter(null, null, action, "ok", search, appliance);
  }

  @Test
  void filtersTakeTextAsText() {
    EventStore events = new EventStore(store);
    events.save(
        List.of(
            entry(1, "ann", "pool.pause", "shop", true),
            entry(2, "bob", "pools.other", "50%", true)));
    Function<EventStore.Filter, List<String>> actors =
        filter ->
            events.find(filter, List.of(), 0, 10).entries().stream()
                .map(entry -> entry.event().actor())
                .toList();
    assertThat(actors.apply(filter("pool", null, null))).containsExactly("ann");
    assertThat(actors.apply(filter(null, "%", null))).containsExactly("bob");
    assertThat(actors.apply(filter(null, "POOL SH", "one"))).containsExactly("ann");
    assertThat(actors.apply(filter(null, "'\0", null))).isEmpty();
    assertThat(actors.apply(filter(null, null, "two"))).isEmpty();
    assertThat(events.find(filter(null, null, null), List.of("shop"), 0, 10).total()).isOne();
  }

  @Test
  void aCopyHoldsTheHistoryUnderItsOwnKey(@TempDir Path elsewhere) {
    Snapshot first = save(Map.of("shop", pool(1, 200)));
    Snapshot second = save(Map.of("shop", pool(2, 200)));
    try (Store copy =
        new Store(StoreAddress.inDirectory(elsewhere), new Vault("another key of sixteen"))) {
      copy.open();
      StoreCopy.copy(store, copy, null);
      SnapshotStore copied = new SnapshotStore(copy);
      assertThat(copied.load(null).config()).isEqualTo(second.config());
      assertThat(copied.load(null).version().store()).isNotEqualTo(second.version().store());
      assertThat(copied.configAt(1)).contains(first.config());
    }
  }
}
