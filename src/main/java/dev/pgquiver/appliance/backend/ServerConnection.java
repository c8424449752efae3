package dev.pgquiver.appliance.backend;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import dev.pgquiver.transport.tls.Handshake;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.concurrent.Future;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One logged-in connection to PostgreSQL, and what is known of its state. Confined to its loop. */
public final class ServerConnection implements Duplex.Reader {
  /** The longest message that is read whole rather than passed on. */
  private static final int MAX_READ = 4 << 20;

  public static final long OWN_QUERY_LIMIT_MS = 30_000;
  private static final long LEAVING_LIMIT_MS = 1_000;

  private static final AtomicLong IDS = new AtomicLong();

  /** Whoever has borrowed the connection. */
  public interface Borrower {
    /** Messages wait in {@link #in}. */
    void serverSpoke();

    void serverWritable();

    void serverClosed();

    /** Called ten times a second. */
    void tick(long now);
  }

  /** The outcome of the pooler's own queries: their rows, or the first error. */
  public record Answer(List<List<String>> rows, @Nullable PgError error) {
    void complete(CompletableFuture<List<List<String>>> future) {
      if (error == null) {
        future.complete(rows);
      } else {
        future.completeExceptionally(new PgException(error));
      }
    }
  }

  private static final class OwnQuery {
    final Consumer<Answer> done;
    final int maxBytes;
    final long started = System.nanoTime();
    final List<List<String>> rows = new ArrayList<>();
    int batches;
    long bytes;
    @Nullable PgError error;

    OwnQuery(int batches, int maxBytes, Consumer<Answer> done) {
      this.maxBytes = maxBytes;
      this.batches = batches;
      this.done = done;
    }
  }

  public final long id = IDS.incrementAndGet();
  public final ChannelDuplex socket;
  public final Channel channel;

  /** As configured when it was opened, so the role may be out of date. */
  public final BackendConfig backend;

  public final Inbox in = new Inbox();
  public final Outbox out;
  public final ServerState state;
  public final long openedAt = System.nanoTime();
  final long generation;
  private final CancelKey key;
  private final @Nullable Supplier<SslHandler> encryption;
  private final Quota budget;
  private final Queue<OwnQuery> ownQueries = new ArrayDeque<>(2);

  private boolean mustClose;
  private boolean leaving;

  /** Gives its slot in the budget back, unless a pool does that. */
  Runnable releaseSlot = () -> {};

  private @Nullable Runnable closeListener;
  private @Nullable Borrower borrower;
  private @Nullable Consumer<ByteBuf> notifications;

  ServerConnection(
      BackendConfig backend,
      @Nullable String connectQuery,
      Handshake.Result login,
      long generation,
      Quota budget) {
    this.budget = budget;
    this.encryption = login.encryption();
    this.backend = backend;
    this.socket = (ChannelDuplex) login.peer();
    this.channel = socket.channel();
    this.key = login.key();
    this.state = new ServerState(Reported.of(login.status()), connectQuery, generation);
    this.generation = generation;

    this.out = new Outbox(socket);
    socket.readWith(this);
  }

  public int pid() {
    return key.pid();
  }

  public int majorVersion() {
    return Integer.parseInt(
        state.reported().values().getOrDefault("server_version", "13").split("\\D", 2)[0]);
  }

  /** False once it is closed, or something has happened that could harm its next borrower. */
  public boolean isUsable() {
    return !mustClose && channel.isActive();
  }

  /** Runs on its loop when it has closed, after its borrower has been told. */
  public void onClosed(Runnable listener) {
    closeListener = listener;
  }

  public void lendTo(@Nullable Borrower newBorrower) {
    assert channel.eventLoop().inEventLoop();
    borrower = newBorrower;
  }

  /** Takes the NotificationResponses that arrive outside a borrower's own reading. */
  public void onNotification(@Nullable Consumer<ByteBuf> consumer) {
    assert channel.eventLoop().inEventLoop();
    notifications = consumer;
  }

  /** Whether the pooler's own queries are running. A borrower must not send meanwhile. */
  public boolean isBusy() {
    return !ownQueries.isEmpty();
  }

  /** Runs queries of the pooler's own. No reply to a borrower may be due. */
  public void run(List<String> queries, Consumer<Answer> done) {
    assert channel.eventLoop().inEventLoop();
    List<String> sent = queries.isEmpty() ? List.of("") : queries;
    sent.forEach(query -> ClientMessages.query(out.buffer(), query));
    await(sent.size(), MAX_READ, done);
  }

  /** One query's rows; an error fails the future. */
  public CompletableFuture<List<List<String>>> ask(String query) {
    return ask(query, MAX_READ);
  }

  public CompletableFuture<List<List<String>>> ask(String query, int maxBytes) {
    assert channel.eventLoop().inEventLoop();
    CompletableFuture<List<List<String>>> rows = new CompletableFuture<>();
    ClientMessages.query(out.buffer(), query);
    await(1, maxBytes, answer -> answer.complete(rows));
    return rows;
  }

  /** The same for a query that takes a value as $1. */
  public CompletableFuture<List<List<String>>> ask(String query, String value) {
    assert channel.eventLoop().inEventLoop();
    CompletableFuture<List<List<String>>> rows = new CompletableFuture<>();
    ByteBuf messages = out.buffer();
    ClientMessages.parse(messages, "", query.getBytes(UTF_8));
    ClientMessages.bind(messages, "", "", value);
    ClientMessages.execute(messages, "");
    ClientMessages.sync(messages);
    await(1, MAX_READ, answer -> answer.complete(rows));
    return rows;
  }

  private void await(int batches, int maxBytes, Consumer<Answer> done) {
    state.noteUnnamed(null);
    ownQueries.add(new OwnQuery(batches, maxBytes, done));
    out.flush();
    out.setReading(true);
    if (!channel.isActive()) {
      channel.eventLoop().execute(this::failOwnQueries);
    }
  }

  /** Asks the server to cancel. Completes on this loop once the request can no longer strike. */
  public CompletableFuture<Void> cancel() {
    assert channel.eventLoop().inEventLoop();
    return CancelRequest.send(
            channel.eventLoop(), (InetSocketAddress) channel.remoteAddress(), key, encryption)
        .thenAccept(settled -> mustClose |= !settled);
  }

  @Override
  public void received(ByteBuf data) {
    in.add(data);
    while ((borrower == null || isBusy())
        && channel.isActive()
        && in.next()
        && in.isWhole(MAX_READ)) {
      readOwn(in.type(), in.take());
    }
    if (borrower != null && !isBusy() && in.size() > 0) {
      borrower.serverSpoke();
    }
    in.trim();
  }

  private void readOwn(char type, ByteBuf body) {
    OwnQuery query = ownQueries.peek();
    if (type == 'S') {
      state.report(body);
    } else if (type == 'A') {
      if (notifications != null) {
        notifications.accept(body);
      }
    } else if (query == null) {
      if (type != 'N') {
        channel.close();
      }
    } else if (type == 'D' && (query.bytes += body.readableBytes() + 32) <= query.maxBytes) {
      query.rows.add(ServerMessages.readRow(body));
    } else if ((type == 'E' || type == 'D') && query.error == null) {
      query.error =
          type == 'E'
              ? PgError.read(body)
              : PgError.error(
                  PgError.LIMIT_EXCEEDED, "the answer is over " + query.maxBytes + " bytes");
    } else if (type == 'Z' && --query.batches == 0) {
      ownQueries.remove();
      query.done.accept(new Answer(query.rows, query.error));
    }
  }

  public void tick(long now) {
    assert channel.eventLoop().inEventLoop();
    OwnQuery query = ownQueries.peek();
    if (query != null && Timeouts.passed(OWN_QUERY_LIMIT_MS, now - query.started)) {
      channel.close();
    } else if (borrower != null) {
      borrower.tick(now);
    }
  }

  @Override
  public void writable() {
    if (borrower != null) {
      borrower.serverWritable();
    }
  }

  @Override
  public void closed() {
    failOwnQueries();
    if (borrower != null) {
      borrower.serverClosed();
    }
    in.clear();
    out.flush();
    if (closeListener != null) {
      closeListener.run();
    }
  }

  private void failOwnQueries() {
    for (OwnQuery query = ownQueries.poll(); query != null; query = ownQueries.poll()) {
      query.done.accept(new Answer(List.of(), requireNonNullElse(query.error, lost())));
    }
  }

  public PgError lost() {
    return PgError.fatal(
        PgError.CONNECTION_FAILURE,
        "the connection to backend \""
            + backend.name()
            + "\" was lost; reconnect, and check whether the last transaction committed");
  }

  /** Says goodbye and closes. No message to the server may be half written. */
  public void close() {
    assert channel.eventLoop().inEventLoop();
    if (channel.isActive()) {
      ClientMessages.terminate(out.buffer());
    }
    abort();
  }

  /**
   * Says goodbye between queries, and lets the server hang up. Until it has, its process counts
   * there, and so it does in the budget.
   */
  public void leave() {
    assert channel.eventLoop().inEventLoop();
    if (leaving || !channel.isActive()) {
      return;
    }
    leaving = true;
    mustClose = true;
    budget.linger();
    releaseSlot.run();
    Future<?> limit = channel.eventLoop().schedule(this::abort, LEAVING_LIMIT_MS, MILLISECONDS);
    channel
        .closeFuture()
        .addListener(
            closed -> {
              limit.cancel(false);
              budget.endLingering();
            });
    ClientMessages.terminate(out.buffer());
    out.flush();
    out.setReading(true);
  }

  /** Closes without a goodbye, which could pass for the rest of a message. */
  public void abort() {
    assert channel.eventLoop().inEventLoop();
    mustClose = true;
    out.flush();
    socket.close();
  }

  /** Closes once the pooler's own queries are answered, or after five seconds. */
  void closeWhenIdle() {
    if (isBusy()) {
      run(List.of(), answer -> leave());
      channel.eventLoop().schedule(this::close, Duplex.CLOSE_LIMIT_SECONDS, SECONDS);
    } else {
      leave();
    }
  }
}
