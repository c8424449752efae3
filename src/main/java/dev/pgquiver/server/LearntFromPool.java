package dev.pgquiver.server;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.catalog.Catalog;
import dev.pgquiver.pool.Admission;
import dev.pgquiver.pool.LoginPool;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.PoolUser;
import dev.pgquiver.pool.backend.BackendDatabase;
import dev.pgquiver.pool.backend.CatalogWatcher;
import dev.pgquiver.protocol.CancelKey;
import dev.pgquiver.session.PoolKnowledge;
import dev.pgquiver.shortcut.Change;
import dev.pgquiver.shortcut.Facts;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.Sequel;
import dev.pgquiver.state.Settings;
import dev.pgquiver.state.SharedTexts;
import dev.pgquiver.state.StatementCache;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What one session can learn from its pool, and teach it. */
record LearntFromPool(
    ClientRegistry registry,
    Pool pool,
    PoolUser user,
    Admission admission,
    Settings startup,
    Settings greetingKey)
    implements PoolKnowledge {
  /** Application names differ from client to client, and a plain one is reported as it is. */
  LearntFromPool(
      ClientRegistry registry, Pool pool, PoolUser user, Admission admission, Settings startup) {
    this(
        registry,
        pool,
        user,
        admission,
        startup,
        plainApplicationName(startup) == null
            ? startup
            : startup.without(SettingNames.APPLICATION));
  }

  /** The parameters to greet the client with, if a server has reported them for such a login. */
  @Nullable Reported greeting() {
    Reported known = admission.greeting(greetingKey);
    String name = plainApplicationName(startup);
    return known == null || name == null ? known : known.with(SettingNames.APPLICATION, name);
  }

  @Override
  public void noteGreeting(Reported greeting) {
    admission.noteGreeting(greetingKey, greeting);
  }

  private static @Nullable String plainApplicationName(Settings startup) {
    String name = startup.values().getOrDefault(SettingNames.APPLICATION, "");
    return SettingNames.isPlainApplicationName(name) ? name : null;
  }

  @Override
  public Facts facts() {
    return registry.facts;
  }

  @Override
  public SharedTexts texts() {
    return registry.texts;
  }

  @Override
  public Object owner() {
    return List.of(pool.epoch(), user, greetingKey, admission.terms());
  }

  @Override
  public boolean isDown() {
    return pool.isDown();
  }

  @Override
  public boolean isExhausted() {
    return user.isAtItsCap() || user.loginPool().isExhausted();
  }

  @Override
  public boolean knows(StatementCache.Key statement) {
    return user.loginPool().knows(statement);
  }

  @Override
  public void notePrepared(StatementCache.Key statement, boolean accepted) {
    user.loginPool().notePrepared(statement, accepted);
  }

  @Override
  public void noteDefaultsChanged(int shard) {
    // Each next login finds out whether it is concerned, and only then are connections replaced.
    pool.backends.all().stream()
        .filter(backend -> backend.config().shard() == shard)
        .forEach(backend -> backend.server().doubtLogins());
  }

  @Override
  public Runnable vacate(int shard, String database) {
    BackendDatabase here = pool.backends.authority(shard);
    if (here == null) {
      return () -> {};
    }
    Runnable hold = here.server().vacate(database);
    forEachBackendOf(
        here,
        database,
        (other, backend) -> {
          backend.renewConnections();
          other.routeAgain();
        });
    return () -> {
      hold.run();
      forEachBackendOf(here, database, (other, backend) -> other.routeAgain());
    };
  }

  @Override
  public void noteReplaced(int shard, String database) {
    BackendDatabase here = pool.backends.authority(shard);
    if (here == null) {
      return;
    }
    List<Pool> concerned = new ArrayList<>();
    forEachBackendOf(
        here,
        database,
        (other, backend) -> {
          concerned.add(other);
          other.loginPools().forEach(LoginPool::forgetGreetings);
          other.backends.watchersOf(backend).forEach(CatalogWatcher::forget);
        });
    if (!concerned.isEmpty()) {
      registry.forgetLogins(concerned);
    }
  }

  @Override
  public Supplier<@Nullable Boolean> askOwner(int shard, String database) {
    CompletableFuture<Boolean> owns =
        pool.owns(shard, user.loginPool().credential().user(), database)
            .exceptionally(failure -> false);
    return () -> owns.isDone() ? owns.join() : null;
  }

  private void forEachBackendOf(
      BackendDatabase server, String database, BiConsumer<Pool, BackendDatabase> action) {
    for (Pool other : registry.directory.pools()) {
      other.backends.all().stream()
          .filter(backend -> backend.isOnServerOf(server) && backend.database().equals(database))
          .forEach(backend -> action.accept(other, backend));
    }
  }

  @Override
  public Catalog catalog(int shard) {
    CatalogWatcher watcher = pool.backends.watcher(shard);
    return watcher == null ? Catalog.MISSING : watcher.catalog();
  }

  @Override
  public boolean awaitsCatalog() {
    return awaitedWatcher() != null;
  }

  private @Nullable CatalogWatcher awaitedWatcher() {
    for (int shard = 0; shard < pool.shards(); shard++) {
      CatalogWatcher watcher = pool.backends.watcher(shard);
      if (watcher != null && watcher.isAwaited()) {
        return watcher;
      }
    }
    return null;
  }

  /**
   * Completes, on any thread, when each shard's catalog has come or is no longer worth the wait.
   */
  CompletableFuture<Void> catalogs() {
    return CompletableFuture.allOf(
        IntStream.range(0, pool.shards())
            .mapToObj(pool.backends::watcher)
            .filter(Objects::nonNull)
            .map(CatalogWatcher::await)
            .toArray(CompletableFuture<?>[]::new));
  }

  @Override
  public Change changeEffects(int shard) {
    BackendDatabase changed = pool.backends.authority(shard);
    List<CatalogWatcher> watchers =
        changed == null
            ? List.of()
            : registry.directory.pools().stream()
                .flatMap(other -> other.backends.watchersOf(changed))
                .toList();
    watchers.forEach(CatalogWatcher::changeStarts);
    return mayHaveCommitted -> watchers.forEach(watcher -> watcher.changeEnded(mayHaveCommitted));
  }

  /** Completes, on any thread, with whether the catalog now has all that has been committed. */
  CompletableFuture<Boolean> refreshCatalog(int shard) {
    CatalogWatcher watcher = pool.backends.watcher(shard);
    return watcher == null ? CompletableFuture.completedFuture(false) : watcher.refresh();
  }

  @Override
  public boolean precedes(Sequel sequel, long opening) {
    return pool.habits.precedes(sequel, opening);
  }

  @Override
  public void noteFollowed(Sequel sequel, long opening, boolean came) {
    pool.habits.noteFollowed(sequel, opening, came);
  }

  @Override
  public boolean isCatalogFresh(int shard) {
    CatalogWatcher watcher = pool.backends.watcher(shard);
    return watcher != null && watcher.isFresh();
  }

  @Override
  public void doubtFacts() {
    registry.endEpochs(List.of(pool));
  }

  /** After DDL. Completes, on any thread, when nobody answers from what was learnt before it. */
  CompletableFuture<Void> endEpoch(int shard) {
    BackendDatabase changed = pool.backends.authority(shard);
    List<Pool> concerned = new ArrayList<>(List.of(pool));
    for (Pool other : changed == null ? List.<Pool>of() : registry.directory.pools()) {
      List<CatalogWatcher> watchers = other.backends.watchersOf(requireNonNull(changed)).toList();
      watchers.forEach(CatalogWatcher::checkSoon);
      if (other != pool && !watchers.isEmpty()) {
        concerned.add(other);
      }
    }
    return registry.endEpochs(concerned);
  }

  @Override
  public long idleLimitMs() {
    return admission.idleLimitMs();
  }

  @Override
  public boolean hasListeners() {
    return pool.listener.hasSubscribers();
  }

  @Override
  public void noteNotifier(int serverPid, int sessionPid) {
    pool.listener.noteSender(serverPid, sessionPid);
  }

  @Override
  public void forgetNotifier(int serverPid) {
    pool.listener.forgetSender(serverPid);
  }

  @Override
  public int sessionOf(int pid, int shard) {
    if (CancelKey.isSessionPid(pid)) {
      return pid;
    }
    return registry.sessions.values().stream()
        .filter(
            session ->
                session.facts().toldPid() == pid
                    && (session.server() == null || session.server().pid() != pid)
                    && loginOf(session.key.pid(), shard) != null)
        .mapToInt(session -> session.key.pid())
        .findFirst()
        .orElse(0);
  }

  @Override
  public @Nullable String loginOf(int pid, int shard) {
    Activity target = registry.byPid.get(pid);
    BackendDatabase here = pool.backends.authority(shard);
    Pool theirs = target == null ? null : target.pool();
    LoginPool login = target == null ? null : target.facts().loginPool();
    return login != null
            && theirs != null
            && here != null
            && theirs.backends.all().stream().anyMatch(here::isOnServerOf)
        ? login.credential().user()
        : null;
  }

  @Override
  public void signal(int pid, boolean terminates) {
    Activity target = registry.byPid.get(pid);
    if (target != null && terminates) {
      target.end("terminating connection due to administrator command");
    } else if (target != null) {
      target.cancel();
    }
  }
}
