package dev.pgquiver.tools.bench;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.edge.tunnel.Connector;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.quic.QuicDialer;
import dev.pgquiver.transport.quic.QuicStreams;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import dev.pgquiver.transport.tls.ClientTls;
import dev.pgquiver.transport.tls.Handshake;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoop;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.util.concurrent.Future;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** An open-loop load generator on one event loop. */
public final class Generator {
  private static final int PARALLEL_LOGINS = 256;
  private static final int QUERIES_PER_TURN = 100;
  private static final long SECOND = 1_000_000_000;

  private final Plan plan;
  private final Consumer<String> progress;
  private final EventLoop loop;
  private final InetSocketAddress address;
  private final Credential credential;
  private final List<byte[]> trips;
  private final @Nullable QuicDialer quic;
  private final @Nullable Connector edge;
  private final Handshake.@Nullable Tls tls;
  private final Queue<WireClient> free = new ArrayDeque<>();
  private final Results results = new Results();
  private final CompletableFuture<Results> finished = new CompletableFuture<>();
  private int opened;
  private long start;
  private long due;
  private long sent;
  private long running;
  private long dueBefore;
  private long cpuBefore;
  private long tickedAt;
  private long latest;

  private Generator(
      Plan plan, EventLoop loop, @Nullable Connector edge, Consumer<String> progress) {
    this.plan = plan;
    this.edge = edge;
    this.loop = loop;
    this.progress = progress;
    this.address = plan.server().resolve();
    this.credential = new Credential(plan.user(), plan.password(), new byte[0]);
    this.trips = plan.trips();
    this.quic =
        plan.streams() == 0
            ? null
            : new QuicDialer(
                loop,
                new ClientTls(plan.ca(), null, null).quic("postgresql"),
                MemoryBudget.UNLIMITED);
    this.tls =
        plan.tls() && quic == null
            ? new Handshake.Tls(
                CompletableFuture.completedFuture(ClientTls.forPostgres(null, false, false, null))
                    ::copy,
                plan.server(),
                true)
            : null;
  }

  /** Blocks until the run is over, or until {@code stop} completes. */
  public static Results run(Plan plan, Consumer<String> progress, CompletableFuture<?> stop) {
    Connector edge = plan.edge() ? startEdge(plan, progress) : null;
    try (Loops loops = edge != null ? edge.loops() : new Loops("pgquiver-bench", 1);
        edge) {
      Generator generator = new Generator(plan, loops.get(0), edge, progress);
      stop.thenRunAsync(generator::finish, generator.loop);
      generator.loop.execute(generator::openAll);
      return generator.finished.join();
    } catch (CompletionException failure) {
      throw new SetupException(
          "cannot log in at " + plan.server() + ": " + PgException.errorOf(failure).message());
    }
  }

  private static Connector startEdge(Plan plan, Consumer<String> notices) {
    return new Connector(
        new Connector.Settings(List.of(plan.server()), new ClientTls(plan.ca(), null, null), 0, 1),
        notices);
  }

  private void openAll() {
    int lanes =
        Math.max(
            1, Math.min(plan.reconnect() ? 1 : 128, PARALLEL_LOGINS / Math.max(1, plan.streams())));
    CompletableFuture.allOf(
            Stream.generate(this::openNext).limit(lanes).toArray(CompletableFuture<?>[]::new))
        .whenComplete(
            (ready, failure) -> {
              if (failure != null) {
                finished.completeExceptionally(failure);
                return;
              }
              progress.accept(plan.slots() + " clients are logged in");
              start = System.nanoTime();
              tickedAt = start;
              cpuBefore = cpuTime();
              loop.scheduleWithFixedDelay(this::tick, 0, 1, MILLISECONDS);
            });
  }

  private CompletableFuture<?> openNext() {
    if (opened++ >= (plan.reconnect() ? 1 : plan.connections())) {
      return CompletableFuture.completedFuture(true);
    }
    return connect().thenAccept(free::addAll).thenCompose(done -> openNext());
  }

  /** Opens one connection, and logs in each of its clients. */
  private CompletableFuture<List<WireClient>> connect() {
    if (edge != null) {
      return logIn(Pipe.to(loop, edge::accept)).thenApply(List::of);
    }
    if (quic == null) {
      return Handshake.of(Loops.connect(loop, address, 30_000))
          .thenCompose(this::logIn)
          .thenApply(List::of);
    }
    CompletableFuture<QuicChannel> connection = new CompletableFuture<>();
    Future<QuicChannel> attempt = quic.connect(plan.server(), address, new KeepAlive());
    attempt.addListener(
        done ->
            loop.execute(
                () -> {
                  if (attempt.isSuccess()) {
                    connection.complete(attempt.getNow());
                  } else {
                    connection.completeExceptionally(attempt.cause());
                  }
                }));
    return connection.thenCompose(
        channel -> {
          List<CompletableFuture<WireClient>> logins =
              Stream.generate(
                      () ->
                          logIn(
                              requireNonNull(
                                  QuicStreams.of(channel).open(),
                                  "the server allows fewer streams")))
                  .limit(plan.streams())
                  .toList();
          return CompletableFuture.allOf(logins.toArray(CompletableFuture<?>[]::new))
              .thenApply(all -> logins.stream().map(CompletableFuture::join).toList());
        });
  }

  /** Plain QUIC has no ping of ours, so an idle connection sends a cancel request for nobody. */
  private static final class KeepAlive extends ChannelInboundHandlerAdapter {
    @Override
    public void channelActive(ChannelHandlerContext ctx) {
      Future<?> pings =
          ctx.executor()
              .scheduleWithFixedDelay(
                  () -> {
                    Duplex stream = QuicStreams.of((QuicChannel) ctx.channel()).open();
                    if (stream != null) {
                      stream.write(
                          Unpooled.wrappedBuffer(
                              WireClient.bytes(new CancelKey(0, 0)::writeRequest)));
                    }
                  },
                  25,
                  25,
                  SECONDS);
      ctx.channel().closeFuture().addListener(closed -> pings.cancel(false));
    }
  }

  private CompletableFuture<WireClient> logIn(Channel channel) {
    return logIn(new ChannelDuplex(channel, MemoryBudget.UNLIMITED));
  }

  private CompletableFuture<WireClient> logIn(Duplex channel) {
    return WireClient.logIn(channel, tls, credential, plan.database(), "pgquiver bench");
  }

  private void tick() {
    if (finished.isDone()) {
      return;
    }
    long now = System.nanoTime();
    latest = Math.max(latest, now - tickedAt);
    tickedAt = now;
    Schedule schedule = plan.schedule();
    if (now - start >= (results.seconds.size() + 1) * SECOND) {
      closeSecond();
    }
    while (due < schedule.total() && schedule.dueAt(due) <= now - start) {
      due++;
    }
    dispatch();
    boolean drained = sent == schedule.total() && running == 0;
    if (drained || now - start > (schedule.seconds() + plan.drainSeconds()) * SECOND) {
      finish();
    }
  }

  private void closeSecond() {
    long cpu = cpuTime();
    progress.accept(
        results
            .closeSecond(due - dueBefore, due - sent, latest / 1e6, (cpu - cpuBefore) / 1e9)
            .toString());
    dueBefore = due;
    cpuBefore = cpu;
    latest = 0;
  }

  private static long cpuTime() {
    return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
  }

  /** A burst leaves in parts, so that its first queries travel while the rest are written. */
  private void dispatch() {
    for (int left = QUERIES_PER_TURN; maySend(); left--) {
      if (left == 0) {
        return;
      }
      long dueAt = start + plan.schedule().dueAt(sent++);
      running++;
      if (!plan.reconnect()) {
        send(free.remove(), 0, dueAt);
        continue;
      }
      connect()
          .whenComplete(
              (clients, failure) -> {
                if (failure == null) {
                  send(clients.get(0), 0, dueAt);
                } else {
                  done(dueAt, PgException.errorOf(failure));
                }
              });
    }
  }

  private boolean maySend() {
    return sent < due && (plan.reconnect() ? running < plan.connections() : !free.isEmpty());
  }

  private void send(WireClient client, int trip, long dueAt) {
    client.send(
        trips.get(trip),
        error -> {
          if (error == null && trip + 1 < trips.size()) {
            send(client, trip + 1, dueAt);
            return;
          }
          if (plan.reconnect()) {
            client.close();
          } else if (client.isOpen()) {
            free.add(client);
          }
          done(dueAt, error);
          dispatch();
        });
  }

  private void done(long dueAt, @Nullable PgError error) {
    running--;
    if (!finished.isDone()) {
      results.record(1 + (int) ((dueAt - start) / SECOND), System.nanoTime() - dueAt, error);
    }
  }

  private void finish() {
    if (finished.isDone()) {
      return;
    }
    closeSecond();
    results.unfinished = due - sent + running;
    sent = due;
    finished.complete(results);
  }
}
