package dev.pgquiver.pool;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.AsyncCache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.auth.Credential;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.UserConfig;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Who may log in to a pool: those that it lists, and those that its auth query finds. */
public final class Users {
  public static final Duration LOOKUP_LIFETIME = Duration.ofSeconds(3);
  private static final int MAX_PENDING_LOOKUPS = 256;

  private final Pool pool;
  private final AsyncCache<String, Optional<Credential>> lookups =
      Caffeine.newBuilder().maximumSize(10_000).expireAfterWrite(LOOKUP_LIFETIME).buildAsync();
  private volatile Map<String, Credential> listed = Map.of();
  private @Nullable Users source;
  private int pendingLookups;

  Users(Pool pool) {
    this.pool = pool;
  }

  /** An unchanged password keeps its credential, and with it any key recovered from a client. */
  void configure(PoolConfig config) {
    Map<String, Credential> next = new LinkedHashMap<>();
    for (UserConfig user : config.users()) {
      Credential known = listed.get(user.name());
      String password = requireNonNull(user.password());
      next.put(
          user.name(),
          known != null && known.hasSecret(password)
              ? known
              : pool.services.credential(user.name(), password));
    }
    listed = next;
    lookups.synchronous().invalidateAll();
  }

  /** Logins are checked by the wildcard pool, whose credentials hold the keys that they yield. */
  public void shareWith(Users wildcard) {
    source = wildcard;
  }

  public @Nullable Credential listed(String name) {
    Credential own = listed.get(name);
    Credential shared = source == null || own == null ? null : source.listed(name);
    return shared != null ? shared : own;
  }

  /** Fails if the auth query cannot run. */
  public CompletableFuture<Optional<Credential>> find(String name) {
    PoolConfig config = pool.config();
    UserConfig user = config.user(name);
    PoolConfig.AuthQuery auth = config.authQuery();
    if (user != null || auth == null) {
      return CompletableFuture.completedFuture(
          Optional.ofNullable(user != null && user.mayLogIn() ? listed(name) : null));
    }
    CompletableFuture<Optional<Credential>> mine = new CompletableFuture<>();
    CompletableFuture<Optional<Credential>> running = lookups.asMap().putIfAbsent(name, mine);
    if (running != null) {
      return running;
    }
    pool.services
        .loops()
        .get(0)
        .execute(
            () ->
                lookUp(auth.query(), name)
                    .whenComplete(
                        (found, failure) -> {
                          if (failure == null) {
                            mine.complete(found);
                          } else {
                            lookups.asMap().remove(name, mine);
                            mine.completeExceptionally(
                                new PgException(
                                    PgError.CANNOT_CONNECT_NOW,
                                    "the auth query of this pool failed ("
                                        + PgException.errorOf(failure).message()
                                        + "); check authQuery and the backend"));
                          }
                        }));
    return mine;
  }

  private CompletableFuture<Optional<Credential>> lookUp(String query, String name) {
    Target primary = pool.primary(0);
    Target target = primary != null ? primary : pool.targets().get(0);
    if (pendingLookups >= MAX_PENDING_LOOKUPS) {
      return CompletableFuture.failedFuture(
          new IOException("over " + MAX_PENDING_LOOKUPS + " look-ups are waiting"));
    }
    pendingLookups++;
    return target
        .monitor
        .connection()
        .thenCompose(
            server -> {
              CompletableFuture<List<List<String>>> rows = new CompletableFuture<>();
              CompletableFuture<List<List<String>>> barred = new CompletableFuture<>();
              server.runWithParameter(query, name, answer -> answer.complete(rows));
              // Asked apart, so that it holds for an operator's own query too.
              server.runWithParameter(
                  "SELECT FROM pg_roles WHERE rolname = $1 AND (NOT rolcanlogin OR rolvaliduntil <"
                      + " now())",
                  name,
                  answer -> answer.complete(barred));
              return rows.thenCombine(
                  barred,
                  (found, bars) ->
                      found.stream()
                          .filter(row -> bars.isEmpty() && row.size() >= 2 && !row.get(1).isEmpty())
                          .findFirst()
                          .map(row -> pool.services.credential(name, row.get(1))));
            })
        .whenComplete((found, failure) -> pendingLookups--);
  }

  /**
   * A login for health checks. After a failure another is tried, in case its password was wrong.
   */
  @Nullable Credential forMonitor(int attempt) {
    PoolConfig config = pool.config();
    String fixed = config.authQuery() != null ? config.authQuery().user() : config.serverUser();
    if (fixed != null) {
      return listed(fixed);
    }
    List<Credential> usable =
        listed.keySet().stream()
            .map(name -> requireNonNull(listed(name)))
            .filter(Credential::canLogIn)
            .limit(16)
            .toList();
    if (usable.isEmpty()) {
      usable =
          pool.accounts().stream().map(Account::credential).filter(Credential::canLogIn).toList();
    }
    return usable.isEmpty() ? null : usable.get(attempt % usable.size());
  }
}
