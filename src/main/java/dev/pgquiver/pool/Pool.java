package dev.pgquiver.pool;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.PoolConfig.ServerRole;
import dev.pgquiver.config.Timeouts;
import dev.pgquiver.config.UserConfig;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One database as clients see it: its backends, its users, and the gate that a pause closes. */
public final class Pool {
  /** Keeps the loops' counters on separate cache lines. */
  private static final int STRIDE = 32;

  public final PoolStats stats;
  public final Users users = new Users(this);
  public final FunctionLedger functions = new FunctionLedger();
  public final Notifications notifications;

  /** Once a client has used lastval or currval, sequence state is wiped between clients. */
  public volatile boolean readsSequences;

  final Services services;
  final Quota quota = new Quota();
  private final String name;
  private final Map<String, Account> accounts = new ConcurrentHashMap<>();
  private final Map<String, Integer> clientsByUser = new HashMap<>();
  private final WaitQueue[] gates;
  private final AtomicIntegerArray running;
  private int clients;
  private volatile PoolConfig config;
  private volatile List<Target> targets = List.of();
  private volatile List<Target> mirrors = List.of();
  private volatile int shards = 1;
  private volatile boolean routes;
  private volatile boolean paused;
  private volatile long resumedAt = System.nanoTime();
  private volatile boolean disabled;
  private volatile boolean closed;

  public Pool(String name, PoolConfig config, Services services) {
    this.name = name;
    this.services = services;
    this.config = config;
    this.stats = new PoolStats(services.loops().count());
    this.notifications = new Notifications(this);
    this.running = new AtomicIntegerArray(services.loops().count() * STRIDE);
    this.gates = new WaitQueue[services.loops().count()];
    Arrays.setAll(gates, loop -> new WaitQueue());
    configure(config);
  }

  public String name() {
    return name;
  }

  public PoolConfig config() {
    return config;
  }

  public List<Target> targets() {
    return targets;
  }

  List<Target> mirrors() {
    return mirrors;
  }

  public Collection<Account> accounts() {
    return accounts.values();
  }

  public int shards() {
    return shards;
  }

  /** Whether transactions can go to different backends by what they hold. */
  public boolean routes() {
    return routes;
  }

  public boolean isPaused() {
    return paused;
  }

  public boolean isDisabled() {
    return disabled;
  }

  public boolean isClosed() {
    return closed;
  }

  /** Takes effect for every transaction that starts after it returns. */
  public synchronized void configure(PoolConfig next) {
    List<Target> before = Stream.concat(targets.stream(), mirrors.stream()).toList();
    boolean hadAuthQuery = config.authQuery() != null;
    Set<String> wereListed =
        config.users().stream().map(UserConfig::name).collect(Collectors.toSet());
    config = next;
    quota.limit = next.maxServerConnections();
    users.configure(next);
    List<Target> nextMirrors = targetsFor(next.mirrors(), mirrors);
    mirrors = nextMirrors.equals(mirrors) ? mirrors : nextMirrors;
    targets = targetsFor(next.backends(), targets);
    shards = next.shardCount();
    routes =
        shards > 1
            || next.readRouting() != PoolConfig.ReadRouting.PRIMARY
            || next.serverRole() != ServerRole.AUTO;
    before.stream()
        .filter(target -> !targets.contains(target) && !mirrors.contains(target))
        .forEach(this::retire);
    accounts.forEach(
        (user, account) -> {
          Credential listed = users.listed(user);
          if (listed != null) {
            account.credential = listed;
          }
          account.retired =
              listed == null
                  && (next.authQuery() == null || (!hadAuthQuery && wereListed.contains(user)));
          account.configure(next);
        });
    reroute();
  }

  private List<Target> targetsFor(List<BackendConfig> backends, List<Target> existing) {
    return backends.stream()
        .map(
            backend -> {
              String database =
                  requireNonNullElse(
                      backend.database(),
                      requireNonNullElse(
                          config.database(), name.equals(Config.WILDCARD) ? "postgres" : name));
              Target target =
                  existing.stream()
                      .filter(
                          old ->
                              old.config.sameServer(backend)
                                  && old.database().equals(database)
                                  && Objects.equals(old.connectQuery(), config.connectQuery()))
                      .findFirst()
                      .orElseGet(() -> new Target(this, backend, database, config.connectQuery()));
              target.config = backend;
              target.monitor.checkSoon();
              return target;
            })
        .toList();
  }

  private void retire(Target target) {
    target.retired = true;
    services.loops().get(0).execute(target.monitor::disconnect);
  }

  /** Counts a client in, and returns the account that serves it. */
  public synchronized Account admit(Credential client) {
    UserConfig user = config.user(client.user());
    String refusal = null;
    if (clients >= config.maxClients()) {
      refusal =
          "pool \""
              + name
              + "\" has "
              + clients
              + " clients, its limit; close some or raise maxClients";
    } else if (user != null
        && user.maxClients() != null
        && clientsByUser.getOrDefault(user.name(), 0) >= user.maxClients()) {
      refusal =
          "user \""
              + user.name()
              + "\" has "
              + user.maxClients()
              + " clients, its limit; close some or raise the user's maxClients";
    }
    if (refusal != null) {
      throw new PgException(PgError.TOO_MANY_CONNECTIONS, refusal);
    }
    if (disabled || closed) {
      throw new PgException(
          PgError.CANNOT_CONNECT_NOW,
          "pool \"" + name + "\" takes no new clients; ask its operator to enable it");
    }
    clients++;
    clientsByUser.merge(client.user(), 1, Integer::sum);
    return accountOf(client);
  }

  /** The account that serves a client under the present configuration. */
  public synchronized Account accountOf(Credential client) {
    UserConfig user = config.user(client.user());
    String login =
        user != null && user.serverUser() != null
            ? user.serverUser()
            : requireNonNullElse(config.serverUser(), client.user());
    Credential credential = requireNonNullElse(users.listed(login), client);
    Account account = accounts.computeIfAbsent(login, key -> new Account(this, credential));
    account.credential = credential;
    account.retired = false;
    return account;
  }

  public synchronized void dismiss(String user) {
    clients--;
    clientsByUser.computeIfPresent(user, (key, count) -> count == 1 ? null : count - 1);
  }

  public synchronized int clients() {
    return clients;
  }

  /** Call it on the claim's loop. The answer may come before it returns. */
  public void request(Claim claim) {
    if (closed) {
      claim.claimant.refused(
          PgError.fatal(PgError.ADMIN_SHUTDOWN, "pool \"" + name + "\" was deleted"));
      return;
    }
    if (claim.held != null) {
      if (enter(claim)) {
        claim.claimant.granted(claim.held);
      }
      return;
    }
    Target target = paused ? null : choose(claim.account, claim.shard, claim.role);
    if (target != null) {
      claim.account.on(target).request(claim);
    } else if (!paused && primaries(claim.shard).size() > 1) {
      claim.claimant.refused(
          PgError.error(
              PgError.CANNOT_CONNECT_NOW,
              "pool \""
                  + name
                  + "\" has two primaries at once ("
                  + String.join(", ", primaries(claim.shard))
                  + "), so writes are stopped; demote, drain or remove one"));
    } else {
      gates[claim.loop].add(claim);
    }
  }

  /** Counts a transaction as running, or sends its claim to the gate. */
  boolean enter(Claim claim) {
    // Counting first means that a pause sees this transaction, or it sees the pause.
    running.incrementAndGet(claim.loop * STRIDE);
    if (!paused) {
      return true;
    }
    leave(claim.loop);
    gates[claim.loop].add(claim);
    return false;
  }

  /** A transaction has ended. */
  public void leave(int loop) {
    running.decrementAndGet(loop * STRIDE);
  }

  public int running() {
    return IntStream.range(0, gates.length).map(loop -> running.get(loop * STRIDE)).sum();
  }

  /** Takes back a server that is clean or doomed. */
  public static void release(ServerConnection server, long now) {
    server.lendTo(null);
    server.onNotification(null);
    server.setReading(true);
    server.doomed |= server.in.isMidMessage() || server.in.size() > 0;
    requireNonNull(server.home).release(server, now);
  }

  /** Takes back a server after these queries and a DISCARD ALL. */
  public static void wipeAndRelease(ServerConnection server, List<String> first) {
    server.lendTo(null);
    if (server.doomed) {
      release(server, System.nanoTime());
    } else {
      server.run(
          Stream.concat(first.stream(), server.discardAll().stream()).toList(),
          answer -> releaseAfter(server, answer));
    }
  }

  public static void releaseAfter(ServerConnection server, ServerConnection.Answer answer) {
    server.doomed |= answer.error() != null;
    release(server, System.nanoTime());
  }

  /** Closes a server in an unknown state. A running query would not notice, so it is cancelled. */
  public static void abort(ServerConnection server, boolean running) {
    server.doomed = true;
    if (running && server.channel.isActive()) {
      server.cancel();
    }
    server.out.flush();
    server.channel.close();
  }

  /** Whether a server that a session keeps between transactions is still one to use. */
  public static boolean isInService(ServerConnection server) {
    return !server.target.retired && !server.target.drained;
  }

  public static boolean isStale(ServerConnection server) {
    return server.target.isStale(server);
  }

  /** Whether a claim for the primary would wait for other clients' transactions. */
  public boolean isExhausted(Account account) {
    Target primary = primary(0);
    return primary != null && account.on(primary).isExhausted();
  }

  private @Nullable Target choose(Account account, int shard, ServerRole role) {
    Target primary = primary(shard);
    if (role == ServerRole.PRIMARY) {
      return primary;
    }
    List<Target> all = targets;
    Target best = null;
    int least = Integer.MAX_VALUE;
    // A random start spreads ties.
    int start = ThreadLocalRandom.current().nextInt(all.size());
    for (int i = 0; i < all.size(); i++) {
      Target target = all.get((start + i) % all.size());
      Target.Health health = target.health;
      boolean serves =
          target == primary
              ? role == ServerRole.ANY
              : !target.isPrimary()
                  && target.config.shard() == shard
                  && !target.drained
                  && health.lagMs() <= config.maxReplicaLagMs();
      int work =
          serves && health.state() == Target.State.UP
              ? account.on(target).outstanding()
              : Integer.MAX_VALUE;
      if (work < least) {
        best = target;
        least = work;
      }
    }
    return best != null ? best : primary;
  }

  /** The one backend that takes a shard's writes, or null if there is none or more than one. */
  public @Nullable Target primary(int shard) {
    List<Target> all = targets;
    Target found = null;
    for (int i = 0; i < all.size(); i++) {
      Target target = all.get(i);
      if (target.config.shard() != shard || target.drained || !target.isPrimary()) {
        continue;
      }
      if (found != null) {
        return null;
      }
      found = target;
    }
    return found;
  }

  public List<String> primaries(int shard) {
    return targets.stream()
        .filter(target -> target.config.shard() == shard && !target.drained && target.isPrimary())
        .map(Target::name)
        .toList();
  }

  /** Lets every waiting claim choose again, in the order in which they came. */
  void reroute() {
    for (int index = 0; index < gates.length; index++) {
      int loop = index;
      services
          .loops()
          .get(loop)
          .execute(
              () -> {
                List<Claim> claims = new ArrayList<>(gates[loop].removeAll());
                forEachServerPool(servers -> claims.addAll(servers.takeWaiters(loop)));
                claims.sort(Comparator.comparingLong(claim -> claim.since));
                long now = System.nanoTime();
                for (Claim claim : claims) {
                  if (now - resumedAt < now - claim.limitFrom) {
                    claim.limitFrom = resumedAt;
                  }
                  request(claim);
                }
                tick(loop, now);
              });
    }
  }

  public void setPaused(boolean pause) {
    if (paused && !pause) {
      resumedAt = System.nanoTime();
    }
    paused = pause;
    targets.forEach(target -> target.monitor.checkSoon());
    reroute();
  }

  public void setDisabled(boolean disable) {
    disabled = disable;
  }

  public void setDrained(Target target, boolean drain) {
    target.drained = drain;
    if (drain) {
      services.loops().get(0).execute(target.monitor::disconnect);
    }
    target.monitor.checkSoon();
    reroute();
  }

  public void reconnect() {
    targets.forEach(Target::renewConnections);
    reroute();
  }

  /** Refuses those who wait. Running transactions may finish. */
  public void close() {
    closed = true;
    targets.forEach(this::retire);
    reroute();
  }

  /** Whether nothing is left that needs ticks. */
  public boolean isFinished() {
    return closed
        && accounts().stream()
            .flatMap(account -> account.serverPools().stream())
            .allMatch(servers -> servers.open() == 0);
  }

  private void forEachServerPool(Consumer<ServerPool> action) {
    accounts.values().forEach(account -> account.servers.values().forEach(action));
  }

  /** Call it ten times a second on each loop. */
  public void tick(int loop, long now) {
    if (loop == 0 && !closed) {
      tendBackends(now);
    }
    forEachServerPool(servers -> servers.tick(loop, now));
    WaitQueue gate = gates[loop];
    long waitMs = config.timeouts().waitMs();
    for (Claim claim = gate.peek();
        claim != null
            && !paused
            && Timeouts.passed(waitMs, Math.min(now - claim.limitFrom, now - resumedAt));
        claim = gate.peek()) {
      gate.remove(claim);
      claim.claimant.refused(
          PgError.error(
              PgError.CANNOT_CONNECT_NOW,
              "pool \""
                  + name
                  + "\" has had no primary for "
                  + Timeouts.inWords(waitMs)
                  + "; check its backends, or promote one"));
    }
  }

  private void tendBackends(long now) {
    targets.forEach(target -> target.monitor.tick(now));
    mirrors.forEach(target -> target.resolveAgain(now));
    notifications.tick();
    accounts
        .values()
        .forEach(
            account ->
                account
                    .servers
                    .values()
                    .removeIf(
                        servers ->
                            servers.target().retired
                                && servers.open() == 0
                                && servers.waiting() == 0));
    if (config.minSize() > 0 && !name.equals(Config.WILDCARD)) {
      config.users().stream()
          .filter(UserConfig::mayLogIn)
          .map(user -> users.listed(user.name()))
          .filter(Objects::nonNull)
          .map(this::accountOf)
          .forEach(account -> targets.forEach(account::on));
    }
  }

  /** Logs in to a backend once, and gives its version and role. */
  public static CompletableFuture<String> test(Target target, Credential credential) {
    return target
        .open(0, credential, Map.of("application_name", "pgquiver test"))
        .thenCompose(
            server ->
                server
                    .ask("SELECT pg_catalog.pg_is_in_recovery()")
                    .thenApply(
                        rows ->
                            "PostgreSQL "
                                + server.reported.values().get("server_version")
                                + (rows.get(0).get(0).equals("t") ? ", a replica" : ", a primary"))
                    .whenComplete((found, failure) -> server.close()));
  }
}
