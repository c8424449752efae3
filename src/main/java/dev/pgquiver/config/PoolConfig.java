package dev.pgquiver.config;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One pool. docs/configuration.md explains each field. */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record PoolConfig(
    @Nullable String database,
    Mode mode,
    Integer size,
    Integer minSize,
    Integer reserveSize,
    List<BackendConfig> backends,
    List<UserConfig> users,
    ReadRouting readRouting,
    ServerRole serverRole,
    Boolean primaryReads,
    Long maxReplicaLagMs,
    Boolean strict,
    Boolean earlyBegin,
    Boolean earlyAnswers,
    Boolean showQueries,
    Integer maxClients,
    Integer maxServerConnections,
    Integer maxPreparedStatements,
    Timeouts timeouts,
    @Nullable String serverUser,
    @Nullable String connectQuery,
    @Nullable AuthQuery authQuery,
    @Nullable Sharding sharding,
    List<BackendConfig> mirrors,
    List<AccessRule> access) {

  public PoolConfig {
    mode = Defaults.or(mode, Mode.TRANSACTION);
    size = Defaults.or(size, 20);
    minSize = Defaults.or(minSize, 0);
    reserveSize = Defaults.or(reserveSize, 0);
    backends = Defaults.list(backends);
    users = Defaults.list(users);
    readRouting = Defaults.or(readRouting, ReadRouting.PRIMARY);
    serverRole = Defaults.or(serverRole, ServerRole.AUTO);
    primaryReads = Defaults.or(primaryReads, false);
    maxReplicaLagMs = Defaults.or(maxReplicaLagMs, 10_000L);
    strict = Defaults.or(strict, false);
    earlyBegin = Defaults.or(earlyBegin, true);
    earlyAnswers = Defaults.or(earlyAnswers, true);
    showQueries = Defaults.or(showQueries, true);
    maxClients = Defaults.or(maxClients, 120_000);
    maxServerConnections = Defaults.or(maxServerConnections, 1_000);
    maxPreparedStatements = Defaults.or(maxPreparedStatements, 500);
    timeouts = Defaults.or(timeouts, Timeouts.DEFAULT);
    mirrors = Defaults.list(mirrors);
    access = Defaults.list(access);
  }

  /** How long a client keeps a server. */
  public enum Mode {
    TRANSACTION,
    SESSION,
    STATEMENT
  }

  /** What counts as a read that a replica may serve. */
  public enum ReadRouting {
    PRIMARY,
    DECLARED,
    INFERRED
  }

  /** Where transactions go. With {@code AUTO}, {@link ReadRouting} decides. */
  public enum ServerRole {
    AUTO,
    PRIMARY,
    REPLICA,
    ANY
  }

  /**
   * Looks up users who are not listed.
   *
   * @param user the listed user who runs the query
   * @param query takes a name as $1, and returns the name and its verifier
   */
  public record AuthQuery(String user, String query) {
    public static final String DEFAULT =
        "SELECT rolname, rolpassword FROM pg_catalog.pg_authid WHERE rolname = $1";

    public AuthQuery {
      user = Defaults.or(user, "");
      query = Defaults.or(query, DEFAULT);
    }
  }

  /** How keys map to shards, and where a statement without one goes. */
  @JsonInclude(JsonInclude.Include.NON_NULL)
  public record Sharding(Hash function, @Nullable Integer defaultShard) {
    public enum Hash {
      PG_BIGINT_HASH,
      SHA1
    }

    public Sharding {
      function = Defaults.or(function, Hash.PG_BIGINT_HASH);
    }
  }

  public @Nullable UserConfig user(String name) {
    for (UserConfig user : users) {
      if (user.name().equals(name)) {
        return user;
      }
    }
    return null;
  }

  /** The user as whom a client's server connections log in. */
  public String serverUserOf(String client) {
    UserConfig user = user(client);
    return user != null && user.serverUser() != null
        ? user.serverUser()
        : requireNonNullElse(serverUser, client);
  }

  public int shardCount() {
    return 1 + backends.stream().mapToInt(BackendConfig::shard).max().orElse(0);
  }

  public PoolConfig with(List<BackendConfig> newBackends, List<UserConfig> newUsers, int newSize) {
    return new PoolConfig(
        database,
        mode,
        newSize,
        minSize,
        reserveSize,
        newBackends,
        newUsers,
        readRouting,
        serverRole,
        primaryReads,
        maxReplicaLagMs,
        strict,
        earlyBegin,
        earlyAnswers,
        showQueries,
        maxClients,
        maxServerConnections,
        maxPreparedStatements,
        timeouts,
        serverUser,
        connectQuery,
        authQuery,
        sharding,
        mirrors,
        access);
  }
}
