package dev.pgquiver.core.config;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One pool. docs/configuration.md explains each field. */
@JsonInclude(JsonInclude.Include.NON_NULL)
@JsonIgnoreProperties("silent") // So that a reply can be sent back as it is.
public record PoolConfig(
    @Nullable String database,
    Mode mode,
    Integer size,
    Integer minSize,
    Boolean minSizeNeedsClients,
    Integer reserveSize,
    List<BackendConfig> backends,
    List<UserConfig> users,
    ReadRouting readRouting,
    ServerRole serverRole,
    Boolean primaryReads,
    Boolean readOnlyToReplicas,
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
    List<AccessRule> access,
    Log log,
    @Nullable Cache cache) {

  public PoolConfig {
    mode = Defaults.or(mode, Mode.TRANSACTION);
    size = Defaults.or(size, 20);
    minSize = Defaults.or(minSize, 0);
    minSizeNeedsClients = Defaults.or(minSizeNeedsClients, false);
    reserveSize = Defaults.or(reserveSize, 0);
    backends = Defaults.list(backends);
    users = Defaults.list(users);
    readRouting = Defaults.or(readRouting, ReadRouting.PRIMARY);
    serverRole = Defaults.or(serverRole, ServerRole.AUTO);
    primaryReads = Defaults.or(primaryReads, false);
    readOnlyToReplicas = Defaults.or(readOnlyToReplicas, true);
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
    log = Defaults.or(log, Log.DEFAULT);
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
   * @param perDatabase whether under the wildcard it runs in the database that the client asks for
   */
  @JsonInclude(JsonInclude.Include.NON_NULL)
  public record AuthQuery(String user, String query, @Nullable Boolean perDatabase) {
    public static final String DEFAULT =
        "SELECT rolname, rolpassword FROM pg_catalog.pg_authid WHERE rolname = $1";

    public AuthQuery {
      user = Defaults.or(user, "");
      query = Defaults.or(query, DEFAULT);
    }

    public boolean followsClient() {
      return perDatabase != null && perDatabase;
    }
  }

  /**
   * What gets a line in the log, besides events.
   *
   * @param slowMs a statement is slow if its wait and its time on the server come to this; 0 for
   *     never
   */
  public record Log(Boolean connections, Boolean disconnections, Long slowMs) {
    static final Log DEFAULT = new Log(false, false, 1_000L);

    public Log {
      connections = Defaults.or(connections, false);
      disconnections = Defaults.or(disconnections, false);
      slowMs = Defaults.or(slowMs, 1_000L);
    }
  }

  /**
   * How keys map to shards, and where a statement without one goes.
   *
   * @param shardPattern with {@code keyPattern}, takes the place of the standard comments
   * @param searchBytes how much of a text those are tried on
   * @param commentsLast whether a comment chooses the shard of later statements too
   */
  @JsonInclude(JsonInclude.Include.NON_NULL)
  public record Sharding(
      Hash function,
      @Nullable Integer defaultShard,
      @Nullable String shardPattern,
      @Nullable String keyPattern,
      @Nullable Integer searchBytes,
      @Nullable Boolean commentsLast) {
    public static final int USUAL_SEARCH_BYTES = 1_000;

    public enum Hash {
      PG_BIGINT_HASH,
      SHA1
    }

    public Sharding {
      function = Defaults.or(function, Hash.PG_BIGINT_HASH);
    }

    public boolean hasPatterns() {
      return shardPattern != null || keyPattern != null;
    }
  }

  /**
   * Lets edges keep the results of reads.
   *
   * @param publication the one that has the tables
   * @param user the listed user who follows it
   */
  public record Cache(String publication, String user, Integer maxStaleMs) {
    /** The name that is suggested. */
    public static final String USUAL_PUBLICATION = "pgquiver_cache";

    public Cache {
      publication = Defaults.or(publication, "");
      user = Defaults.or(user, "");
      maxStaleMs = Defaults.or(maxStaleMs, 1_000);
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

  /** Whether a listed user is there for its limits alone, and has the auth query's password. */
  public boolean looksUp(UserConfig user) {
    return authQuery != null
        && user.password() == null
        && user.serverPasswordFile() == null
        && !user.name().equals(authQuery.user())
        && !user.name().equals(serverUser);
  }

  boolean admitsByCertificate() {
    return access.stream().anyMatch(rule -> rule.authentication() == AccessRule.Proof.CERTIFICATE);
  }

  /** Whether known replies are given without a server. Any statement may hold a custom comment. */
  public boolean answersEarly() {
    return earlyAnswers && (sharding == null || !sharding.hasPatterns());
  }

  /** Whether reads can go to a backend that may be behind. */
  public boolean hasReplicas() {
    return backends.size() > shardCount()
        || backends.stream().anyMatch(backend -> backend.role() == BackendConfig.Role.REPLICA);
  }

  public int shardCount() {
    int last = 0;
    for (BackendConfig backend : backends) {
      last = Math.max(last, backend.shard());
    }
    return last + 1;
  }

  public PoolConfig with(List<BackendConfig> newBackends, List<UserConfig> newUsers, int newSize) {
    return with(newBackends, newUsers, newSize, cache);
  }

  public PoolConfig with(
      List<BackendConfig> newBackends,
      List<UserConfig> newUsers,
      int newSize,
      @Nullable Cache newCache) {
    return new PoolConfig(
        database,
        mode,
        newSize,
        minSize,
        minSizeNeedsClients,
        reserveSize,
        newBackends,
        newUsers,
        readRouting,
        serverRole,
        primaryReads,
        readOnlyToReplicas,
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
        access,
        log,
        newCache);
  }
}
