package dev.pgquiver.appliance.frontend;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.Objects.requireNonNullElseGet;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.usage.HiddenKeys;
import dev.pgquiver.appliance.usage.UsageCollector.Tally;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.EdgeInfo;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.session.SessionStatus;
import dev.pgquiver.core.sql.Outline;
import dev.pgquiver.core.sql.Redaction;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.StatementKey;
import dev.pgquiver.transport.NumberedStream;
import dev.pgquiver.transport.tls.ServerTls;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongPredicate;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What an operator can see of a session, and the way to reach it from another thread. Its loop
 * writes the fields; others read them without a lock, and may be a moment behind.
 */
public final class SessionActivity {

  private static final int TRAIL = 8;
  private static final int MAX_STATEMENTS_SHOWN = 100;
  private static final Pattern SECRET_NAME = Pattern.compile("passw|secret|token|key|jwt");
  private static final long CLOCK_START = System.nanoTime();

  /** Called on the session's loop. */
  interface Control {
    /** Completes when the cancel can no longer strike. */
    CompletableFuture<?> cancel();

    void end(@Nullable PgError error);

    /** The configuration has changed, or the appliance has begun to shut down. */
    void review();

    default boolean isReplication() {
      return false;
    }
  }

  /** Makes a line of the trail. A running statement has no duration yet. */
  public interface TrailLine<T> {
    T of(
        @Nullable String query,
        Instant startedAt,
        @Nullable Double durationMs,
        @Nullable String errorCode);
  }

  private static final class Entry {
    byte[] text = {};
    long batch;

    /** Null unless a server was asked. */
    @Nullable Tally tally;

    long startedAt;
    long endedAt;
    @Nullable String errorCode;
  }

  final long id;
  final CancelKey key;
  final ClientConnection client;
  final Control control;

  private final @Nullable Pool pool;
  private final String database;
  private final String user;
  private final String application;
  private final long connectedAt = System.currentTimeMillis();
  private final @Nullable Entry[] trail = new Entry[TRAIL];

  SessionDetails details = SessionDetails.NONE;

  /** The statement that is about to run, which is what a waiting session shows. */
  @Nullable Sql next;

  long waitingSince;
  long linkNanos;
  private SessionStatus state = SessionStatus.IDLE;
  private long stateSince = System.nanoTime();

  /** When it last became busy, or went on from one batch to the next. */
  private long batchSince = stateSince;

  private @Nullable ServerConnection server;
  private long started;
  private long finished;
  private long answeredBatches;
  private long waitedNanos;
  private long ranNanos;

  /** For each kind of round trip, how many were made and how many saved. */
  private final int[] trips = new int[2 * RequestKind.values().length];

  SessionActivity(
      long id,
      CancelKey key,
      ClientConnection client,
      Opening.Startup startup,
      @Nullable Pool pool,
      Control control) {
    this.id = id;
    this.key = key;
    this.client = client;
    this.pool = pool;
    this.control = control;

    this.database = startup.database().intern();
    this.user = startup.user().intern();
    String name = startup.parameters().getOrDefault(SettingNames.APPLICATION, "");
    this.application = name.substring(0, Math.min(63, name.length())).intern();
  }

  boolean hasOwnTls() {
    return client.encrypted && client.link == null;
  }

  String describe() {
    EdgeInfo edge = edge();
    return "session=%d pool=%s user=%s application=%s address=%s%s"
        .formatted(
            id,
            Event.quoted(database),
            Event.quoted(user),
            Event.quoted(applicationName()),
            Event.quoted(clientAddress()),
            edge == null ? "" : " edge=" + Event.quoted(edge.name()));
  }

  String describeWithTotals() {
    return "%s seconds=%d queries=%d"
        .formatted(describe(), (System.currentTimeMillis() - connectedAt) / 1_000, started);
  }

  void enter(SessionStatus now, long time) {
    next = now == SessionStatus.IDLE ? null : next;
    if (now == SessionStatus.IDLE && finished < started) {
      endStatements(null, time);
    }
    if (now != state) {
      batchSince = isBusy() && isBusy(now) ? batchSince : time;
      state = now;
      stateSince = time;
    }
  }

  private static boolean isBusy(SessionStatus status) {
    return status == SessionStatus.ACTIVE || status == SessionStatus.WAITING;
  }

  /** Whether a statement runs, or waits for a server. */
  public boolean isBusy() {
    return isBusy(state);
  }

  /**
   * Names the statement that runs or waits. It is the {@link #clock} when that began, so it changes
   * as soon as the statement ends, and a later one has a higher id.
   */
  public long statementId() {
    return (batchSince - CLOCK_START) / 1_000;
  }

  /** Microseconds, which mean something only on this appliance until it stops. */
  public static long clock() {
    return (System.nanoTime() - CLOCK_START) / 1_000;
  }

  void lend(@Nullable ServerConnection lent, long now) {
    server = lent;
    if (state == SessionStatus.WAITING) {
      waitedNanos += now - stateSince;
    }
  }

  /** The statement is sent behind so many batches that have yet to be answered. */
  void start(Sql sql, @Nullable Tally tally, int ahead, long now) {
    int slot = (int) (started % TRAIL);
    Entry entry = trail[slot];
    if (entry == null) {
      entry = new Entry();
      trail[slot] = entry;
    }
    byte[] text = sql.text();
    entry.text =
        text.length > Redaction.MAX_SHOWN ? Arrays.copyOf(text, Redaction.MAX_SHOWN + 1) : text;
    entry.batch = answeredBatches + ahead;
    entry.tally = tally;
    entry.startedAt = now;
    started++;
    next = null;
  }

  /** A batch has been answered, and with it every statement that was in it. */
  void finish(long nanos, @Nullable String errorCode, long now) {
    ranNanos += nanos;
    stateSince = now;
    endBatchesUpTo(answeredBatches++, errorCode, now);
  }

  void endStatements(@Nullable String errorCode, long now) {
    endBatchesUpTo(Long.MAX_VALUE, errorCode, now);
  }

  private void endBatchesUpTo(long batch, @Nullable String errorCode, long now) {
    finished = Math.max(finished, started - TRAIL);
    for (; finished < started && entry(finished).batch <= batch; finished++) {
      entry(finished).endedAt = now;
      entry(finished).errorCode = errorCode;
    }
    batchSince = now;
    next = null;
  }

  private Entry entry(long number) {
    return requireNonNull(trail[(int) (number % TRAIL)]);
  }

  /** A statement that took no time, since no server was asked. */
  void note(Sql sql, long now) {
    start(sql, null, 0, now);
    finish(0, null, now);
  }

  void countTrips(RequestKind kind, boolean saved, int count) {
    trips[2 * kind.ordinal() + (saved ? 1 : 0)] += count;
  }

  /** Its round trips over QUIC, each at the connection's round-trip time of that moment. */
  public long linkNanos() {
    return linkNanos;
  }

  public long trips(RequestKind kind, boolean saved) {
    return Integer.toUnsignedLong(trips[2 * kind.ordinal() + (saved ? 1 : 0)]);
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

  public SessionStatus state() {
    return state;
  }

  /** When it entered its state, by {@link System#nanoTime}. */
  public long stateSince() {
    return stateSince;
  }

  public long queries() {
    return started;
  }

  public boolean isOpen() {
    return client.channel.isActive();
  }

  public boolean isOverQuic() {
    return client.link != null;
  }

  public boolean isEncrypted() {
    return client.encrypted;
  }

  public @Nullable Long streamId() {
    return client.channel instanceof NumberedStream stream ? stream.id() : null;
  }

  public long bytesReceived() {
    return client.received;
  }

  public long bytesSent() {
    return client.out.written();
  }

  /** With the wait that it is in. */
  public long waitedNanos() {
    return waitedNanos + nanosIn(SessionStatus.WAITING);
  }

  /** With the statement that runs. */
  public long ranNanos() {
    return ranNanos + nanosIn(SessionStatus.ACTIVE);
  }

  private long nanosIn(SessionStatus status) {
    return state == status ? Math.max(0, System.nanoTime() - stateSince) : 0;
  }

  public @Nullable Long connectionId() {
    return client.link == null ? null : client.link.id();
  }

  public InetSocketAddress address() {
    return client.link == null ? client.address : client.link.address();
  }

  public @Nullable EdgeInfo edge() {
    return client.edgeInfo;
  }

  /** The application's own, as its edge gives it if it has one. */
  public String clientAddress() {
    return requireNonNullElseGet(
        client.addressAtEdge, () -> NetUtil.toSocketAddressString(address()));
  }

  public @Nullable String addressAtEdge() {
    return client.addressAtEdge;
  }

  public @Nullable ServerConnection server() {
    return server;
  }

  public SessionDetails details() {
    return details;
  }

  public Instant connectedAt() {
    return Instant.ofEpochMilli(connectedAt);
  }

  public String tlsVersion() {
    return ServerTls.versionOf(client.channel);
  }

  public boolean usesPreviousPassword() {
    return pool != null && client.password != null && pool.users.isPrevious(client.password);
  }

  public boolean isReplication() {
    return control.isReplication();
  }

  public String applicationName() {
    return requireNonNullElse(details.applicationName(), application);
  }

  /** The running, waiting or last statement. */
  public @Nullable String query() {
    Sql waiting = next;
    if (waiting != null && state == SessionStatus.WAITING) {
      return show(waiting.text());
    }
    Entry shown = shownEntry();
    return shown == null ? null : show(shown.text);
  }

  /** The key in Usage of that statement. Null if no rule could name it. */
  public @Nullable String statementKey(HiddenKeys hiddenKeys) {
    Sql waiting = next;
    Entry shown = shownEntry();
    String key =
        waiting != null && state == SessionStatus.WAITING
            ? Outline.of(waiting)
            : shown == null || shown.tally == null ? null : shown.tally.name();
    return key == null || StatementKey.isHousekeeping(key)
        ? null
        : showsQueries() ? key : hiddenKeys.hide(key);
  }

  /** Of several batches that were sent at once, the first that is unanswered runs. */
  private @Nullable Entry shownEntry() {
    long count = started;
    Entry shown = null;
    for (long at = Math.max(0, Math.max(count - TRAIL, Math.min(finished, count - 1)));
        at < count;
        at++) {
      Entry entry = trail[(int) (at % TRAIL)];
      shown = entry != null && (shown == null || entry.batch == shown.batch) ? entry : shown;
    }
    return shown;
  }

  private @Nullable String show(byte[] text) {
    return showsQueries() ? Redaction.show(text) : null;
  }

  private boolean showsQueries() {
    return pool != null && pool.config().showQueries();
  }

  public <T> CompletableFuture<T> onItsLoop(Supplier<T> reading) {
    return CompletableFuture.supplyAsync(reading, client.channel.eventLoop());
  }

  /** The latest statements, oldest first. */
  public <T> List<T> trail(TrailLine<T> line) {
    assert client.channel.eventLoop().inEventLoop();
    List<T> runs = new ArrayList<>();
    Instant wall = Instant.now();
    long now = System.nanoTime();
    for (long number = Math.max(0, started - TRAIL); number < started; number++) {
      Entry entry = entry(number);
      boolean ended = number < finished;
      runs.add(
          line.of(
              show(entry.text),
              wall.minusNanos(now - entry.startedAt),
              ended ? (entry.endedAt - entry.startedAt) / 1_000 / 1e3 : null,
              ended ? entry.errorCode : null));
    }
    return List.copyOf(runs);
  }

  public Map<String, String> shownSettings() {
    assert client.channel.eventLoop().inEventLoop();
    Map<String, String> shown = new TreeMap<>();
    details.settings().forEach((name, value) -> shown.put(name, isSecret(name) ? "***" : value));
    return Collections.unmodifiableMap(shown);
  }

  /** A setting's value may have come as a bound parameter, and those are never shown. */
  private boolean isSecret(String setting) {
    return details.wasBound(setting)
        || (SettingNames.isCustom(setting)
            && (SECRET_NAME.matcher(setting).find() || !showsQueries()));
  }

  public Map<String, String> shownStatements() {
    assert client.channel.eventLoop().inEventLoop();
    Map<String, String> shown = new TreeMap<>();
    details
        .statements(MAX_STATEMENTS_SHOWN)
        .forEach((name, text) -> shown.put(name, requireNonNullElse(show(text), "")));
    return Collections.unmodifiableMap(shown);
  }

  public CompletableFuture<?> cancel() {
    return CompletableFuture.supplyAsync(control::cancel, client.channel.eventLoop())
        .thenCompose(settled -> settled.thenApply(ignored -> true));
  }

  /**
   * The cancel that was sent for a statement.
   *
   * @param settled completes when it can no longer strike
   */
  public record Cancel(long statementId, CompletableFuture<?> settled) {}

  /**
   * Cancels the statement that runs or waits, if its id is a meant one. That is decided on the
   * session's loop, so the next statement cannot take its place.
   */
  public CompletableFuture<Optional<Cancel>> cancelIf(LongPredicate meant) {
    return onItsLoop(
        () ->
            isBusy() && meant.test(statementId())
                ? Optional.of(new Cancel(statementId(), control.cancel()))
                : Optional.empty());
  }

  /** Ends the session with SQLSTATE 57P01. */
  public CompletableFuture<Void> end(String reason) {
    return CompletableFuture.runAsync(
        () -> control.end(PgError.fatal(PgError.ADMIN_SHUTDOWN, reason)),
        client.channel.eventLoop());
  }
}
