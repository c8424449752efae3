package dev.pgquiver.appliance.backend;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import io.netty.channel.EventLoop;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** A database on a PostgreSQL server: how to reach it, and how it was when last checked. */
public final class BackendDatabase {
  private static final AtomicLong GENERATIONS = new AtomicLong();

  /** What logins have shown of the database. */
  public enum Existence {
    UNKNOWN,
    FOUND,
    MISSING
  }

  private final Threads threads;
  private final String database;
  private final @Nullable String connectQuery;
  private final DatabaseServer server;

  /** Unique among all backends, since after a renewal the name may lead to another cluster. */
  private volatile long generation = GENERATIONS.incrementAndGet();

  private final AtomicBoolean checkRequested = new AtomicBoolean(true);
  private volatile Existence existence = Existence.UNKNOWN;
  private volatile boolean letGo;
  private int movesSeen;
  private volatile BackendConfig config;
  private volatile long connectMs;
  private volatile Health health = Health.UNCHECKED;

  /** At this time, by {@link System#nanoTime}, the primary's log was no longer than this. */
  record LogEnd(long at, long position) {}

  /** A primary's latest, or the latest of its primary's that a replica has replayed. */
  volatile @Nullable LogEnd logEnd;

  private volatile boolean drained;
  private volatile boolean retired;

  public BackendDatabase(
      String poolName,
      PoolConfig pool,
      BackendConfig config,
      Threads threads,
      DatabaseServer server) {
    this.threads = threads;
    this.config = config;
    this.database =
        requireNonNullElse(
            config.database(),
            requireNonNullElse(
                pool.database(), poolName.equals(Config.WILDCARD) ? "postgres" : poolName));
    this.connectQuery = pool.connectQuery();
    this.connectMs = pool.timeouts().connectMs();
    this.server = server;
    this.movesSeen = server.addresses.moves();
  }

  /** Whether a connection to the one is as good as a connection to the other. */
  boolean isSameAs(BackendDatabase other) {
    return config.sameServer(other.config)
        && database.equals(other.database)
        && Objects.equals(connectQuery, other.connectQuery);
  }

  public boolean isOnServerOf(BackendDatabase other) {
    return server == other.server;
  }

  public DatabaseServer server() {
    return server;
  }

  public Existence existence() {
    return existence;
  }

  /** Whether the pool must hold no connection to it for now. */
  public boolean isAway() {
    return letGo || isVacated();
  }

  /** Whether that is because a statement needs the database to itself. */
  boolean isVacated() {
    return server.isVacated(database);
  }

  /** Whether that is because the pool sleeps, or an operator wants it so. */
  boolean isLetGo() {
    return letGo;
  }

  void setLetGo(boolean now) {
    boolean before = letGo;
    if (before && !now && config.role() != BackendConfig.Role.PRIMARY) {
      // It may have been promoted or demoted, or have fallen behind.
      health = Health.UNCHECKED;
    }
    letGo = now;
    if (now && !before) {
      renewConnections();
    }
    requestCheck();
  }

  void configure(PoolConfig pool, BackendConfig next) {
    config = next;
    connectMs = pool.timeouts().connectMs();
    requestCheck();
  }

  public String name() {
    return config.name();
  }

  public BackendConfig config() {
    return config;
  }

  public String database() {
    return database;
  }

  public Health health() {
    return health;
  }

  boolean hasCommitsBefore(long time) {
    LogEnd replayed = logEnd;
    return replayed != null && replayed.at - time > 0;
  }

  public boolean isDrained() {
    return drained;
  }

  void setDrained(boolean drain) {
    drained = drain;
    requestCheck();
  }

  /** Whether the configuration no longer has it. That is for good. */
  public boolean isRetired() {
    return retired;
  }

  void retire() {
    retired = true;
    server.stirs.incrementAndGet();
  }

  public boolean isInService() {
    return !retired && !drained;
  }

  void setHealth(Health checked) {
    health = checked;
  }

  /** Has its health checked at the next tick. */
  public void requestCheck() {
    checkRequested.set(true);
    server.stirs.incrementAndGet();
  }

  boolean takeCheckRequest() {
    return checkRequested.get() && checkRequested.getAndSet(false);
  }

  /** Whether it takes writes, by its configured role or, for auto, by its last check. */
  public boolean isPrimary() {
    BackendConfig.Role role = config.role();
    Health last = health;
    return role == BackendConfig.Role.PRIMARY
        || (role == BackendConfig.Role.AUTO
            && last.state() == Health.State.UP
            && !last.inRecovery());
  }

  /** With the role auto, one that fails its check is neither this nor the primary. */
  boolean isKnownReplica() {
    BackendConfig.Role role = config.role();
    return role == BackendConfig.Role.REPLICA
        || (role == BackendConfig.Role.AUTO && health.inRecovery());
  }

  boolean takesWritesOf(int shard) {
    return config.shard() == shard && isInService() && isPrimary();
  }

  public @Nullable String connectQuery() {
    return connectQuery;
  }

  /** Has every connection replaced as soon as it is free. */
  public void renewConnections() {
    generation = GENERATIONS.incrementAndGet();
  }

  /** A number that changes with each renewal. */
  public long generation() {
    return generation;
  }

  boolean wasRenewedSince(ServerConnection connection) {
    return connection.generation != generation;
  }

  public boolean isStale(ServerConnection connection) {
    return !isInService() || wasRenewedSince(connection);
  }

  /** Connections to an address that the host name has lost are replaced. */
  void followHostName() {
    int moves = server.addresses.moves();
    if (moves != movesSeen) {
      movesSeen = moves;
      renewConnections();
    }
  }

  /**
   * Call it on the loop that is to have the connection, with a slot of the server's budget. The
   * result arrives there, later.
   */
  public CompletableFuture<ServerConnection> open(
      int loop, Credential credential, Map<String, String> parameters) {
    BackendConfig now = config;
    Map<String, String> all = new LinkedHashMap<>(parameters);
    all.put("user", credential.user());
    all.put("database", database);
    if (now.options() != null) {
      all.merge("options", now.options(), (clients, ours) -> ours + " " + clients);
    }
    EventLoop executor = threads.loops().get(loop);
    assert executor.inEventLoop();
    long openedIn = generation;
    return new ServerDialer(threads, server, now, executor, new Opening.Startup(0, all), connectMs)
        .dial(credential)
        .thenApply(
            login ->
                new ServerConnection(now, connectQuery, login, openedIn, server.budget().quota()))
        .whenComplete(
            (opened, failure) -> learnFrom(failure == null ? null : PgException.errorOf(failure)));
  }

  private void learnFrom(@Nullable PgError refusal) {
    if (refusal == null) {
      existence = Existence.FOUND;
    } else if (refusal.code().equals(PgError.UNKNOWN_DATABASE)) {
      existence = Existence.MISSING;
    } else if (refusal.code().equals(PgError.TOO_MANY_CONNECTIONS)
        && !refusal.message().matches("(?s)(?!remaining connection slots).*[\"«»].*")) {
      // The limit of one role or database quotes its name, and concerns no other pool.
      server.budget().noteServerFull(System.nanoTime());
    }
  }

  /** The same for a connection that is in no pool, which first waits for its slot. */
  public CompletableFuture<ServerConnection> openOwn(
      int loop, Credential credential, Map<String, String> parameters) {
    return server
        .budget()
        .take(threads.loops().get(loop), connectMs)
        .thenCompose(
            slot ->
                open(loop, credential, parameters)
                    .whenComplete(
                        (connection, failure) -> {
                          if (connection == null) {
                            slot.run();
                            return;
                          }
                          connection.releaseSlot = slot;

                          connection.channel.closeFuture().addListener(closed -> slot.run());
                        }));
  }

  /** Whether PostgreSQL is up and refuses logins, so that waiting would not help. */
  public static boolean isRefusal(PgError error) {
    return !error.code().startsWith("08")
        && !error.code().startsWith("57")
        && !error.code().startsWith("53");
  }

  /** Whether PostgreSQL is up, and refuses logins or is full. */
  public static boolean isAnswer(PgError error) {
    return isRefusal(error) || error.code().startsWith("53");
  }
}
