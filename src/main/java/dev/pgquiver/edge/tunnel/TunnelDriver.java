package dev.pgquiver.edge.tunnel;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.memory.Holding;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.memory.MemoryUse;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.readcache.Latch;
import dev.pgquiver.edge.dial.ApplianceDialer;
import dev.pgquiver.edge.dial.ApplianceStream;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import io.netty.buffer.ByteBuf;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.concurrent.Future;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Runs one client's {@link TunnelMachine} on its loop, and owns its channels and its timer. */
public final class TunnelDriver implements Duplex.Reader {
  private static final int READ_AHEAD = 16 * 1024;
  private static final int LOGIN_LIMIT_SECONDS = 60;

  /** A session that was handed back waits this long for an appliance, so it outlives a restart. */
  private static final long RESUME_PATIENCE_MS = 30_000;

  private final Duplex client;
  private final ApplianceDialer dialer;
  private final Map<CancelKey, TunnelDriver> tunnels;
  private final CancelKey key = CancelKey.random();
  private final Inbox in = new Inbox();
  private final Outbox out;
  private final TunnelMachine machine;

  /** Netty calls back from inside a write, so events wait here until the machine has returned. */
  private final Queue<Runnable> events = new ArrayDeque<>(2);

  private @Nullable StreamHandler current;
  private @Nullable ApplianceStream left;

  /** The streams on which the present login has been tried. */
  private List<ApplianceStream> tried = List.of();

  private @Nullable Future<?> loginLimit;
  private @Nullable CompletableFuture<Boolean> cancelAcknowledged;
  private boolean running;
  private boolean runAgain;
  private boolean heard;
  private boolean encrypted;
  private long patienceMs = ApplianceDialer.PATIENCE_MS;

  /** The tunnel is in {@code tunnels} for as long as its client is connected. */
  TunnelDriver(
      Duplex client,
      Map<String, String> origin,
      TunnelContext context,
      ApplianceDialer dialer,
      Map<CancelKey, TunnelDriver> tunnels) {
    this.client = client;
    this.dialer = dialer;
    this.tunnels = tunnels;
    this.out = new Outbox(client);
    this.machine = new TunnelMachine(context, key, origin, in, out);
  }

  /**
   * {@code connectMs} is how long the client waits to hear from an appliance, or 0 for the usual.
   */
  void start(long connectMs) {
    if (connectMs > 0) {
      patienceMs = connectMs;
      // The dialer gives up first, and knows why. This is for a stream that stays silent.
      client
          .eventLoop()
          .schedule(
              () -> deliver(this::endIfUnheard),
              connectMs + 2 * ApplianceDialer.TICK_MS,
              MILLISECONDS);
    }
    tunnels.put(key, this);
    evictThroughMachine(client.memory());
    loginLimit =
        client
            .eventLoop()
            .schedule(() -> deliver(this::endIfNotLoggedIn), LOGIN_LIMIT_SECONDS, SECONDS);
    client.readWith(this);
    MemoryBudget budget = client.memory().budget();
    deliver(budget::requireRoomForSession);
    budget.addSession(false);
    client.whenClosed(() -> budget.removeSession(encrypted));
  }

  private void evictThroughMachine(MemoryUse memory) {
    memory.onEviction(() -> deliverLater(() -> machine.abort(memory.evictionError())));
  }

  private void endIfUnheard() {
    if (!heard && machine.awaitsLogin()) {
      machine.abort(
          PgError.fatal(
              PgError.CANNOT_CONNECT,
              "the pgquiver appliance has not answered within the connectTimeout of "
                  + patienceMs
                  + " ms; check that it runs"));
    }
  }

  private void endIfNotLoggedIn() {
    if (machine.awaitsLogin()) {
      machine.abort(
          PgError.fatal(
              PgError.CANCELED, "no login within " + LOGIN_LIMIT_SECONDS + " s; connect again"));
    }
  }

  /** Any thread may call this. */
  void stop() {
    deliverLater(machine::stopRequested);
  }

  /** QUIC works again. Any thread may call this. */
  void leaveFallback() {
    deliverLater(
        () -> {
          if (current != null && current.stream.isOverTcp() && dialer.hasQuic()) {
            machine.moveRequested();
          }
        });
  }

  private void deliverLater(Runnable event) {
    client.eventLoop().execute(() -> deliver(event));
  }

  private void deliver(Runnable event) {
    events.add(event);
    run();
  }

  private void run() {
    runAgain = true;
    if (running) {
      return;
    }
    running = true;
    try {
      while (runAgain || !events.isEmpty()) {
        runAgain = false;
        flush(advance());
        for (TunnelCommand command = machine.poll(); command != null; command = machine.poll()) {
          carryOut(command);
        }
      }
    } finally {
      running = false;
    }
  }

  private TunnelMachine.Wait advance() {
    try {
      Runnable event = events.poll();
      if (event != null) {
        event.run();
      }
      return machine.advance(System.nanoTime());
    } catch (RuntimeException failure) {
      Faults.log(failure);
      machine.abort(PgException.errorOf(failure));
      return TunnelMachine.Wait.NOTHING;
    }
  }

  private void flush(TunnelMachine.Wait wait) {
    if (current != null) {
      current.out.flush();
      current.in.trim();
    }
    out.flush();
    in.trim();
    boolean closed = wait == TunnelMachine.Wait.NOTHING;
    client
        .memory()
        .set(
            Holding.REQUESTS,
            closed ? 0 : in.weight() + (current == null ? 0 : current.in.weight()));
    machine.weigh(client.memory());
    if (closed) {
      return;
    }
    if (current != null) {
      current.out.setReading(client.isWritable() || !client.isActive());
    }
    out.setReading(wait == TunnelMachine.Wait.CLIENT || in.size() < READ_AHEAD);
  }

  private void carryOut(TunnelCommand command) {
    if (command instanceof TunnelCommand.OpenStream open) {
      tried = List.of();
      use(
          open.sameAppliance()
              ? dialer.openBeside(requireNonNull(left))
              : dialer.open(
                  machine.database(),
                  open.mayGoEarly(),
                  open.resuming() ? RESUME_PATIENCE_MS : patienceMs));
    } else if (command instanceof TunnelCommand.OpenElsewhere) {
      tried = Stream.concat(tried.stream(), Stream.of(requireNonNull(left))).toList();
      use(dialer.openElsewhere(machine.database(), tried, patienceMs));
    } else if (command instanceof TunnelCommand.NoteRefusal refusal) {
      dialer.noteRefusal(requireNonNull(current).stream, refusal.database());
    } else if (command instanceof TunnelCommand.Wake wake) {
      wake(wake);
    } else if (command instanceof TunnelCommand.CloseStream) {
      closeStream();
    } else if (command instanceof TunnelCommand.SendCancel cancel) {
      sendCancel(cancel.key());
    } else if (command instanceof TunnelCommand.ForwardCancel cancel) {
      forwardCancel(cancel.key());
    } else if (command instanceof TunnelCommand.AcknowledgeCancels) {
      requireNonNull(cancelAcknowledged).complete(true);
    } else {
      requireNonNull(loginLimit).cancel(false);
      out.flushAndClose(in);
      in.clear();
      client.whenClosed(() -> tunnels.remove(key));
    }
  }

  private void wake(TunnelCommand.Wake wake) {
    Future<?> timer = client.eventLoop().schedule(this::run, wake.afterNanos(), NANOSECONDS);
    Latch latch = wake.latch();
    if (latch != null) {
      latch.whenOpen(
          () -> {
            if (timer.cancel(false) && !client.eventLoop().isShuttingDown()) {
              client.eventLoop().execute(this::run);
            }
          });
    }
  }

  private void use(CompletableFuture<ApplianceStream> opening) {
    left = null;
    opening.whenComplete(
        (stream, failure) ->
            deliver(
                failure == null
                    ? () -> use(stream)
                    : () -> machine.dialFailed(PgException.errorOf(failure))));
  }

  private void use(ApplianceStream stream) {
    StreamHandler handler = new StreamHandler(stream);
    current = handler;
    stream.channel().readWith(handler);
    evictThroughMachine(stream.channel().memory());
    machine.noteConnection(stream.news(), dialer.knowsSeveral());
    machine.streamOpened(
        handler.in, handler.out, stream.epoch(), stream.ticket(), System.nanoTime());
    if (stream.ticket() != null) {
      stream.afterHandshake(() -> handler.report(machine::handshakeCompleted));
    }
  }

  private void closeStream() {
    StreamHandler closed = requireNonNull(current);
    current = null;
    left = closed.stream;
    closed.in.clear();
    closed.out.setReading(true);
    closed.out.flushAndClose();
  }

  private void sendCancel(CancelKey applianceKey) {
    askToCancel(dialer.openBeside(requireNonNull(current).stream), applianceKey)
        .whenComplete((closed, failure) -> deliver(machine::cancelSettled));
  }

  /** The appliance ends the cancel's stream when the cancel can no longer strike. */
  private static CompletableFuture<Boolean> askToCancel(
      CompletableFuture<ApplianceStream> opening, CancelKey wanted) {
    return opening.thenCompose(
        stream -> {
          Outbox request = new Outbox(stream.channel());
          wanted.writeRequest(request.buffer());
          request.flush();
          CompletableFuture<Boolean> ended = new CompletableFuture<>();
          stream.channel().whenClosed(() -> ended.complete(true));
          return ended;
        });
  }

  private void forwardCancel(CancelKey wanted) {
    TunnelDriver target = tunnels.get(wanted);
    if (target != null) {
      target.deliverLater(
          () -> target.cancel().thenRun(() -> deliverLater(machine::cancelSettled)));
    } else if (CancelKey.isSessionPid(wanted.pid())) {
      // It may be another edge's or the TCP port's, and a key does not name its appliance.
      CompletableFuture.allOf(
              dialer.openToEach().stream()
                  .map(opening -> askToCancel(opening, wanted))
                  .toArray(CompletableFuture<?>[]::new))
          .whenComplete((closed, failure) -> deliver(machine::cancelSettled));
    } else {
      deliver(machine::cancelSettled);
    }
  }

  private CompletableFuture<Boolean> cancel() {
    if (cancelAcknowledged == null || cancelAcknowledged.isDone()) {
      cancelAcknowledged = new CompletableFuture<>();
    }
    machine.cancelRequested();
    return cancelAcknowledged;
  }

  @Override
  public void received(ByteBuf data) {
    if (machine.isClosed()) {
      data.release();
    } else {
      countTls();
      in.add(data);
      run();
    }
  }

  /** TLS begins after the connection has been counted, and before its first message. */
  private void countTls() {
    if (!encrypted
        && machine.awaitsLogin()
        && client.isActive()
        && client instanceof ChannelDuplex socket
        && socket.channel().pipeline().get(SslHandler.class) != null) {
      encrypted = true;
      client.memory().budget().removeSession(false);
      client.memory().budget().addSession(true);
    }
  }

  @Override
  public void writable() {
    run();
  }

  @Override
  public void closed() {
    deliver(machine::clientClosed);
  }

  /**
   * The appliance's side of the tunnel. Once the machine has left its stream, it reports nothing.
   */
  private final class StreamHandler implements Duplex.Reader {
    final ApplianceStream stream;
    final Inbox in = new Inbox();
    final Outbox out;

    StreamHandler(ApplianceStream stream) {
      this.stream = stream;
      this.out = new Outbox(stream.channel());
    }

    void report(Runnable event) {
      deliver(
          () -> {
            if (current == this) {
              event.run();
            }
          });
    }

    @Override
    public void received(ByteBuf data) {
      if (current == this) {
        heard = true;
        in.add(data);
        run();
      } else {
        data.release();
      }
    }

    @Override
    public void writable() {
      // QUIC says so from inside its own sending.
      client.eventLoop().execute(TunnelDriver.this::run);
    }

    @Override
    public void closed() {
      report(() -> machine.streamLost(stream.lossError()));
    }
  }
}
