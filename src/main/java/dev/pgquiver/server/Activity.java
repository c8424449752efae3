package dev.pgquiver.server;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.pool.LoginPool;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.protocol.CancelKey;
import dev.pgquiver.protocol.Opening;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.sql.Redaction;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.transport.ServerTls;
import io.netty.handler.codec.quic.QuicStreamChannel;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What an operator can see of a session, and the way to reach it from another thread. Its loop
 * writes the fields; others read them without a lock, and may be a moment behind.
 */
public final class Activity {
  private static final AtomicLong IDS = new AtomicLong();
  private static final int TRAIL = 8;
  private static final int MAX_STATEMENTS_SHOWN = 100;
  private static final Pattern SECRET_NAME = Pattern.compile("passw|secret|token|key|jwt");

  public enum State {
    ACTIVE,
    WAITING,
    IDLE_IN_TRANSACTION,
    IDLE
  }

  /** Called on the session's loop. */
  interface Control {
    /** Completes when the cancel can no longer strike. */
    CompletableFuture<?> cancel();

    void end(@Nullable PgError error);

    /** The configuration has changed, or the appliance has begun to shut down. */
    void review();
  }

  /** A line of {@code GET /sessions}. */
  public record Summary(
      long id,
      String pool,
      String user,
      String applicationName,
      String address,
      String transport,
      boolean encrypted,
      @Nullable Long connectionId,
      @Nullable Long streamId,
      State state,
      long stateMs,
      @Nullable String query,
      @Nullable String backend,
      @Nullable Integer serverPid,
      List<String> pinnedBecause,
      int preparedStatementCount,
      long queries,
      long bytesReceived,
      long bytesSent,
      long waitedMs,
      long ranMs,
      Instant connectedAt) {}

  /** One of a session's latest statements. A running one has no duration yet. */
  public record Run(
      @Nullable String query,
      Instant startedAt,
      @Nullable Double durationMs,
      @Nullable String errorCode) {}

  /** What only the page of one session shows. */
  public record Details(
      Map<String, String> settings,
      Map<String, String> preparedStatements,
      List<String> channels,
      Map<String, String> routing,
      List<Run> trail) {}

  private static final class Entry {
    byte[] text = {};
    long startedAt;
    long endedAt;
    @Nullable String errorCode;
  }

  final long id = IDS.incrementAndGet();
  final CancelKey key = CancelKey.random();
  final ClientConnection client;
  final Control control;
  private final ClientRegistry host;
  private final @Nullable Pool pool;
  private final String database;
  private final String user;
  private final String application;
  private final long connectedAt = System.currentTimeMillis();
  private final @Nullable Entry[] trail = new Entry[TRAIL];

  @Nullable Session session;

  /** The statement that is about to run, which is what a waiting session shows. */
  @Nullable Sql next;

  long waitingSince;
  private State state = State.IDLE;
  private long stateSince = System.nanoTime();
  private @Nullable ServerConnection server;
  private long started;
  private long finished;
  private long waitedNanos;
  private long ranNanos;

  Activity(
      ClientRegistry host,
      ClientConnection client,
      Opening.Startup startup,
      @Nullable Pool pool,
      Control control) {
    this.host = host;
    this.client = client;
    this.pool = pool;
    this.control = control;
    this.database = startup.database().intern();
    this.user = startup.user().intern();
    String name = startup.parameters().getOrDefault(SettingNames.APPLICATION, "");
    this.application = name.substring(0, Math.min(63, name.length())).intern();
  }

  void register() {
    host.sessions.put(id, this);
    host.byKey.put(key, this);
    if (client.link != null) {
      client.link.sessions++;
    }
  }

  void unregister() {
    if (host.sessions.remove(id) == null) {
      return;
    }
    host.byKey.remove(key);
    if (client.link != null) {
      client.link.sessions--;
    }
  }

  void enter(State now, long time) {
    if (now != state) {
      state = now;
      stateSince = time;
    }
  }

  void lend(@Nullable ServerConnection lent, long now) {
    server = lent;
    if (state == State.WAITING) {
      waitedNanos += now - stateSince;
    }
  }

  void start(Sql sql, long now) {
    int slot = (int) (started % TRAIL);
    Entry entry = trail[slot];
    if (entry == null) {
      entry = new Entry();
      trail[slot] = entry;
    }
    byte[] text = sql.text();
    entry.text =
        text.length > Redaction.MAX_SHOWN ? Arrays.copyOf(text, Redaction.MAX_SHOWN + 1) : text;
    entry.startedAt = now;
    started++;
    next = null;
  }

  /** A batch has been answered, and with it every statement that was in it. */
  void finish(long nanos, @Nullable String errorCode, long now) {
    ranNanos += nanos;
    for (finished = Math.max(finished, started - TRAIL); finished < started; finished++) {
      Entry entry = requireNonNull(trail[(int) (finished % TRAIL)]);
      entry.endedAt = now;
      entry.errorCode = errorCode;
    }
    stateSince = now;
    next = null;
  }

  /** A statement that took no time, since no server was asked. */
  void note(Sql sql, long now) {
    start(sql, now);
    finish(0, null, now);
  }

  public long id() {
    return id;
  }

  public @Nullable Pool pool() {
    return pool;
  }

  public String database() {
    return database;
  }

  public String user() {
    return user;
  }

  public State state() {
    return state;
  }

  /** When it entered its state, by {@link System#nanoTime}. */
  public long stateSince() {
    return stateSince;
  }

  public long queries() {
    return started;
  }

  public String transport() {
    return client.link == null ? "tcp" : "quic";
  }

  public @Nullable Long connectionId() {
    return client.link == null ? null : client.link.id();
  }

  public InetSocketAddress address() {
    return client.link == null ? client.address : client.link.address();
  }

  public @Nullable ServerConnection server() {
    return server;
  }

  public @Nullable LoginPool account() {
    return session == null ? null : session.user.loginPool();
  }

  public Instant connectedAt() {
    return Instant.ofEpochMilli(connectedAt);
  }

  public String tlsVersion() {
    return ServerTls.versionOf(client.channel);
  }

  public int preparedStatementCount() {
    return session == null ? 0 : session.carried.statements().size();
  }

  public boolean isCancelling() {
    return session != null && session.isCancelling();
  }

  public boolean isReplication() {
    return control instanceof Replication;
  }

  public boolean isPinned() {
    return session != null && !session.carried.pins.isEmpty();
  }

  public String applicationName() {
    return session == null
        ? application
        : session.carried.reported.values().getOrDefault(SettingNames.APPLICATION, application);
  }

  /** The running, waiting or last statement. */
  public @Nullable String query() {
    Sql waiting = next;
    Entry last = started == 0 ? null : trail[(int) ((started - 1) % TRAIL)];
    return waiting != null && state == State.WAITING
        ? show(waiting.text())
        : last == null ? null : show(last.text);
  }

  private @Nullable String show(byte[] text) {
    return pool != null && pool.config().showQueries() ? Redaction.show(text) : null;
  }

  public Summary summary() {
    ServerConnection lent = server;
    Carried carried = session == null ? null : session.carried;
    return new Summary(
        id,
        database,
        user,
        applicationName(),
        NetUtil.toSocketAddressString(address()),
        transport(),
        client.encrypted,
        connectionId(),
        client.channel instanceof QuicStreamChannel stream ? stream.streamId() : null,
        state,
        Math.max(0, System.nanoTime() - stateSince) / 1_000_000,
        query(),
        lent == null ? null : lent.backend.name(),
        lent == null ? null : lent.pid(),
        carried == null
            ? List.of()
            : carried.pins.stream().sorted().map(pin -> pin.reason).toList(),
        preparedStatementCount(),
        started,
        client.received,
        client.out.written(),
        waitedNanos / 1_000_000,
        ranNanos / 1_000_000,
        connectedAt());
  }

  public CompletableFuture<Details> details() {
    return CompletableFuture.supplyAsync(this::readDetails, client.channel.eventLoop());
  }

  private Details readDetails() {
    List<Run> runs = new ArrayList<>();
    Instant wall = Instant.now();
    long now = System.nanoTime();
    for (long number = Math.max(0, started - TRAIL); number < started; number++) {
      Entry entry = requireNonNull(trail[(int) (number % TRAIL)]);
      boolean ended = number < finished;
      runs.add(
          new Run(
              show(entry.text),
              wall.minusNanos(now - entry.startedAt),
              ended ? (entry.endedAt - entry.startedAt) / 1_000 / 1e3 : null,
              ended ? entry.errorCode : null));
    }
    if (session == null) {
      return new Details(Map.of(), Map.of(), List.of(), Map.of(), runs);
    }
    Map<String, String> settings = new TreeMap<>();
    // A custom setting's value may have come as a bound parameter, and those are never shown.
    session
        .carried
        .settings
        .values()
        .forEach(
            (name, value) ->
                settings.put(
                    name,
                    SettingNames.isCustom(name)
                            && (session.carried.boundSettings.contains(name)
                                || SECRET_NAME.matcher(name).find()
                                || !session.pool.config().showQueries())
                        ? "***"
                        : value));
    Map<String, String> statements = new TreeMap<>();
    session.carried.statements().entrySet().stream()
        .limit(MAX_STATEMENTS_SHOWN)
        .forEach(
            named ->
                statements.put(
                    named.getKey(), requireNonNullElse(show(named.getValue().sql.text()), "")));
    return new Details(
        settings,
        statements,
        session.listening.channels().stream().sorted().toList(),
        session.routing.choices(),
        runs);
  }

  public CompletableFuture<?> cancel() {
    return CompletableFuture.supplyAsync(control::cancel, client.channel.eventLoop())
        .thenCompose(settled -> settled.thenApply(ignored -> true));
  }

  /** Ends the session with SQLSTATE 57P01. */
  public CompletableFuture<?> end(String reason) {
    return CompletableFuture.runAsync(
        () -> control.end(PgError.fatal(PgError.ADMIN_SHUTDOWN, reason)),
        client.channel.eventLoop());
  }
}
