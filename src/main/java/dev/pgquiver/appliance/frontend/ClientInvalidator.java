package dev.pgquiver.appliance.frontend;

import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.OUTAGE_CHANGED;
import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.ROLES_CHANGED;
import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.SERVER_CHANGED;

import dev.pgquiver.appliance.invalidation.Invalidation;
import dev.pgquiver.appliance.invalidation.Invalidations;
import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.protocol.EdgeProtocol;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Stops sessions and edges from giving early replies and greetings that may be out of date. */
public final class ClientInvalidator implements Invalidations.Subscriber {
  private final ClientRegistry registry;
  private Set<Invalidation> pending = new HashSet<>();

  public ClientInvalidator(ClientRegistry registry) {
    this.registry = registry;
  }

  @Override
  public CompletableFuture<Void> invalidate(Invalidation event) {
    switch (event.cause()) {
      // The session that ran the DDL holds its reply back until the edges have confirmed.
      case SCHEMA_CHANGED, REPLIES_IN_DOUBT -> {
        return endEpochs(registry.directory.poolsIn(event.scope()));
      }
      case DATABASE_REPLACED -> {
        List<Pool> pools = registry.directory.poolsIn(event.scope());
        forgetGrants(edgesOf(pools));
        endEpochs(pools);
      }
      case SERVER_CHANGED, ROLES_CHANGED, LOGINS_CHANGED, OUTAGE_CHANGED -> defer(event);
      case USERS_RECONFIGURED -> {
        forgetGrants(registry.links().stream());
        registry.links().forEach(QuicConnection::reviewPools);
      }
      case POOLS_RECONFIGURED -> {
        Scope scope = event.scope();
        endEpochs(registry.directory.poolsIn(scope));
        registry.sessions.review(session -> session.pool() == null || session.pool().isIn(scope));
      }
      case RULES_CHANGED -> {
        return followRules(event.scope());
      }
      // If a login gets other defaults, its pool publishes that.
      case DEFAULTS_CHANGED -> {}
    }
    return CompletableFuture.completedFuture(null);
  }

  /** Completes when each session follows them, and no edge answers what they deny. */
  private CompletableFuture<Void> followRules(Scope scope) {
    CompletableFuture<Void> reviewed =
        registry.sessions.review(session -> session.pool() != null && session.pool().isIn(scope));
    List<Pool> cached =
        registry.directory.cachedPools().stream().filter(pool -> pool.isIn(scope)).toList();
    // A client that its edge greets alone could read the cache before the appliance has seen it.
    forgetGrants(edgesOf(cached));
    // The news that empties the cache starts on this loop, and the edges confirm what follows it.
    return reviewed.thenComposeAsync(done -> endEpochs(cached), registry.threads.monitorLoop());
  }

  /** One outage is an event in each of thousands of pools, so such events are handled in bulk. */
  private synchronized void defer(Invalidation event) {
    if (pending.isEmpty() && !registry.threads.monitorLoop().isShuttingDown()) {
      registry.threads.monitorLoop().execute(this::handleDeferred);
    }
    pending.add(event);
  }

  private synchronized Set<Invalidation> takeDeferred() {
    Set<Invalidation> taken = pending;
    pending = new HashSet<>();
    return taken;
  }

  private void handleDeferred() {
    Set<Scope> staleReplies = new HashSet<>();
    Set<Scope> staleLogins = new HashSet<>();
    Set<Scope> outages = new HashSet<>();
    // An edge also remembers logins to pools that the wildcard has since dropped.
    boolean everyEdge = false;
    for (Invalidation event : takeDeferred()) {
      Invalidation.Cause cause = event.cause();
      boolean replies = cause == SERVER_CHANGED || cause == ROLES_CHANGED;
      (replies ? staleReplies : staleLogins).add(event.scope());
      if (cause == OUTAGE_CHANGED) {
        outages.add(event.scope());
      }
      everyEdge |= cause == SERVER_CHANGED;
    }
    everyEdge |= staleLogins.contains(new Scope.OfPools(Config.WILDCARD));
    Collection<Pool> pools = registry.directory.pools();
    forgetGrants(
        everyEdge
            ? registry.links().stream()
            : edgesOf(pools.stream().filter(pool -> names(staleLogins, pool)).toList()));
    endEpochs(pools.stream().filter(pool -> staleReplies.stream().anyMatch(pool::isIn)).toList());
    if (!outages.isEmpty()) {
      registry.sessions.review(session -> names(outages, session.pool()));
    }
  }

  private static boolean names(Set<Scope> scopes, @Nullable Pool pool) {
    return pool != null && scopes.contains(new Scope.OfPools(pool.name()));
  }

  private Stream<QuicConnection> edgesOf(List<Pool> pools) {
    Set<Long> ids = pools.stream().map(pool -> pool.id).collect(Collectors.toSet());
    return registry.links().stream()
        .filter(link -> link.epoch.pools.stream().anyMatch(ids::contains));
  }

  /** The edges stop greeting clients by themselves, until one has logged in again. */
  private static void forgetGrants(Stream<QuicConnection> edges) {
    edges.forEach(link -> link.tell(EdgeProtocol.FORGET_GRANTS));
  }

  /** Completes, on any thread, when nobody gives an early reply that was recorded before now. */
  private CompletableFuture<Void> endEpochs(List<Pool> pools) {
    pools.forEach(Pool::endEpoch);
    return CompletableFuture.allOf(
        edgesOf(pools).map(link -> link.epoch.endEpoch()).toArray(CompletableFuture<?>[]::new));
  }
}
