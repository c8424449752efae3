package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.CatalogWatcher;
import dev.pgquiver.appliance.feed.ChangeFeed;
import dev.pgquiver.appliance.invalidation.Invalidation;
import dev.pgquiver.appliance.invalidation.Invalidations;
import dev.pgquiver.appliance.invalidation.Scope;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Has pools forget their catalogs, greetings and login checks when those may be out of date. */
public final class PoolInvalidator implements Invalidations.Subscriber {
  private final Function<Scope, List<Pool>> poolsIn;

  private final Supplier<List<Pool>> cachedPools;

  public PoolInvalidator(Function<Scope, List<Pool>> poolsIn, Supplier<List<Pool>> cachedPools) {
    this.poolsIn = poolsIn;
    this.cachedPools = cachedPools;
  }

  private Stream<ChangeFeed> feedsIn(Scope scope) {
    return cachedPools.get().stream()
        .filter(pool -> pool.isIn(scope))
        .flatMap(pool -> Stream.ofNullable(pool.feed()));
  }

  @Override
  public CompletableFuture<Void> invalidate(Invalidation event) {
    Scope scope = event.scope();
    switch (event.cause()) {
      case SCHEMA_CHANGED, REPLIES_IN_DOUBT, ROLES_CHANGED ->
          feedsIn(scope).forEach(ChangeFeed::doubtCatalog);
      case SERVER_CHANGED, POOLS_RECONFIGURED -> feedsIn(scope).forEach(ChangeFeed::empty);
      default -> {}
    }
    switch (event.cause()) {
      case SCHEMA_CHANGED ->
          poolsIn.apply(scope).stream()
              .flatMap(pool -> pool.watchersIn(scope))
              .forEach(CatalogWatcher::checkSoon);
      case DATABASE_REPLACED -> {
        for (Pool pool : poolsIn.apply(scope)) {
          pool.loginPools().forEach(LoginPool::forgetGreetings);
          pool.watchersIn(scope).forEach(CatalogWatcher::forget);
        }
      }
      // Each next login finds out whether it is concerned, and only then are connections replaced.
      case DEFAULTS_CHANGED ->
          poolsIn.apply(scope).stream()
              .flatMap(pool -> pool.backendsIn(scope))
              .forEach(backend -> backend.server().doubtLogins());
      // The pools know of these already, or they concern early replies alone.

      case REPLIES_IN_DOUBT,
          SERVER_CHANGED,
          ROLES_CHANGED,
          LOGINS_CHANGED,
          OUTAGE_CHANGED,
          POOLS_RECONFIGURED,
          USERS_RECONFIGURED,
          RULES_CHANGED -> {}
    }
    return CompletableFuture.completedFuture(null);
  }
}
