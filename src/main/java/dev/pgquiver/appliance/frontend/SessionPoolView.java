package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.CatalogWatcher;
import dev.pgquiver.appliance.pool.Admission;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.PoolUser;
import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.session.CacheAccess;
import dev.pgquiver.core.session.PoolView;
import dev.pgquiver.core.session.RuleAccess;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.FollowUp;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.Settings;
import dev.pgquiver.core.state.SharedTexts;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What one session can learn from its pool. */
record SessionPoolView(
    ClientRegistry registry,
    Pool pool,
    PoolUser user,
    Admission admission,
    Settings startup,
    Settings greetingKey,
    CacheAccess readCache,
    SessionRules ownRules)
    implements PoolView {
  /** Application names differ from client to client, and a plain one is reported as it is. */
  SessionPoolView(
      ClientRegistry registry,
      Pool pool,
      PoolUser user,
      Admission admission,
      Settings startup,
      CacheAccess readCache,
      SessionRules ownRules) {
    this(
        registry,
        pool,
        user,
        admission,
        startup,
        plainApplicationName(startup) == null ? startup : startup.without(SettingNames.APPLICATION),
        readCache,
        ownRules);
  }

  @Override
  public RuleAccess rules() {
    return ownRules.isIdle() ? RuleAccess.NONE : ownRules;
  }

  /** The parameters to greet the client with, if a server has reported them for such a login. */
  @Nullable Reported greeting() {
    Reported known = admission.greeting(greetingKey);
    String name = plainApplicationName(startup);
    return known == null || name == null ? known : known.with(SettingNames.APPLICATION, name);
  }

  private static @Nullable String plainApplicationName(Settings startup) {
    String name = startup.values().getOrDefault(SettingNames.APPLICATION, "");
    return SettingNames.isPlainApplicationName(name) ? name : null;
  }

  @Override
  public ReplyCache replyCache() {
    return registry.replyCache;
  }

  @Override
  public SharedTexts texts() {
    return registry.texts;
  }

  @Override
  public Object cacheKey() {
    return List.of(pool.epoch(), user, greetingKey, admission.terms());
  }

  @Override
  public boolean isDown() {
    return pool.isDown();
  }

  @Override
  public boolean isExhausted() {
    return user.isAtItsCap() || user.loginPool().isExhausted() || ownRules.isAtItsLimit();
  }

  @Override
  public Object loginKey() {
    return user.loginPool().cacheKey;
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

  /** Completes, on any thread, with whether the catalog now has all that has been committed. */
  CompletableFuture<Boolean> refreshCatalog(int shard) {
    CatalogWatcher watcher = pool.backends.watcher(shard);
    return watcher == null ? CompletableFuture.completedFuture(false) : watcher.refresh();
  }

  @Override
  public boolean precedes(FollowUp followUp, long opening) {
    return pool.followUps.precedes(followUp, opening);
  }

  @Override
  public boolean isCatalogFresh(int shard) {
    CatalogWatcher watcher = pool.backends.watcher(shard);
    return watcher != null && watcher.isFresh();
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
  public int sessionOf(int pid, int shard) {
    if (CancelKey.isSessionPid(pid)) {
      return pid;
    }
    return registry.sessions.all().stream()
        .filter(
            session ->
                session.details().toldPid() == pid
                    && (session.server() == null || session.server().pid() != pid)
                    && loginOf(session.key.pid(), shard) != null)
        .mapToInt(session -> session.key.pid())
        .findFirst()
        .orElse(0);
  }

  @Override
  public @Nullable String loginOf(int pid, int shard) {
    BackendDatabase here = pool.backends.authority(shard);
    return here == null ? null : registry.local.loginOf(pid, here.server().address());
  }

  @Override
  public boolean mayBeElsewhere(int pid) {
    return CancelKey.isSessionPid(pid)
        && registry.others.exist()
        && registry.sessions.withPid(pid) == null;
  }
}
