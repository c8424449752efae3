package dev.pgquiver.appliance.frontend;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.feed.FeedWatches;
import dev.pgquiver.core.auth.EdgeIdentity;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.memory.SharedCharge;
import dev.pgquiver.core.protocol.EdgeInfo;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.readcache.NewsRequest;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.QuicTuning;
import dev.pgquiver.transport.quic.QuicPaths;
import dev.pgquiver.transport.quic.QuicStreams;
import dev.pgquiver.transport.quic.ValidatedAddress;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicConnectionPathStats;
import io.netty.handler.codec.quic.QuicConnectionStats;
import io.netty.handler.codec.quic.QuicPathEvent;
import io.netty.util.concurrent.Future;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/** One QUIC connection at the appliance, and its control stream if the peer is an edge. */
public final class QuicConnection extends ChannelInboundHandlerAdapter
    implements AnonymousConnections.Member {
  /** What a connection needs from its appliance. */
  interface Host {
    /** Those whose handshake is complete. */
    Collection<QuicConnection> links();

    void add(QuicConnection link);

    void remove(QuicConnection link);

    /** Has each of its sessions move to another connection once its transaction has ended. */
    void moveSessionsOff(QuicConnection link);

    MemoryBudget budget();

    byte[] resetProbe();

    byte[] issueTicket(InetSocketAddress address);

    boolean isDraining();

    boolean hasPools();

    /** Whether the appliance is sure to hear of all DDL in its fleet. */
    boolean mayLease();

    long nextConnectionId();
  }

  private record ControlStream(Duplex channel, Inbox in, Outbox out) {}

  private static final long HANDSHAKE_LIMIT_NANOS = SECONDS.toNanos(10);
  private static final long MAX_ANONYMOUS_BYTES = 4 << 20;
  private static final int TICKETS = 8;

  /** What it counts for in the budget once it has a login, so that strangers evict nobody. */
  private static final int STATE_BYTES = 32 * 1024;

  private static final long SILENCE_NANOS = SECONDS.toNanos(1);

  private final long id;
  private final Instant connectedAt = Instant.now();
  private final long openedAt = System.nanoTime();
  private final Host host;
  private final AnonymousConnections anonymous;
  private final QuicChannel connection;
  private final InetSocketAddress firstAddress;
  private final ValidatedAddress validated;
  private final List<Runnable> afterHandshake = new ArrayList<>(0);
  private @Nullable QuicStreams streams;
  private @Nullable Future<?> watch;
  private @Nullable ControlStream control;
  private volatile @Nullable EdgeIdentity edge;
  private @Nullable EdgeInfo edgeInfo;

  /** Where the ticket of a login in early data was issued to. */
  private volatile @Nullable InetSocketAddress ticketAddress;

  /** The messages that wait for the control stream, or for room on it. */
  private final Set<Character> untold = new LinkedHashSet<>();

  private boolean toldOfPools = true;
  private boolean leaseAsked;
  private boolean shaking = true;

  private boolean counted;
  private boolean authenticated;
  private int addressChanges;
  final EdgeEpoch epoch;
  final FeedWatches watches;
  int sessions;

  QuicConnection(Host host, AnonymousConnections anonymous, QuicChannel connection) {
    this.id = host.nextConnectionId();
    this.anonymous = anonymous;
    this.host = host;
    this.connection = connection;
    this.epoch = new EdgeEpoch(connection.eventLoop());
    this.watches = new FeedWatches(connection.eventLoop());
    this.firstAddress = (InetSocketAddress) requireNonNull(connection.remoteSocketAddress());
    this.validated = new ValidatedAddress(connection);
  }

  public long id() {
    return id;
  }

  void open() {
    connection.pipeline().addLast(validated, this);

    watch = connection.eventLoop().scheduleWithFixedDelay(this::watchAnonymous, 1, 1, SECONDS);
    connection
        .closeFuture()
        .addListener(
            closed -> {
              endHandshake();
              endAnonymity();
              watches.close();
              host.remove(this);
            });
    anonymous.add(this);
  }

  /** Data that arrives out of order is buffered where no stream handler sees it. */
  private void watchAnonymous() {
    QuicConnectionStats totals = connection.collectStats().getNow();
    if (shaking && System.nanoTime() - openedAt > HANDSHAKE_LIMIT_NANOS) {
      connection.close();
    } else if (!authenticated && totals != null && totals.recvBytes() > MAX_ANONYMOUS_BYTES) {
      refuse("too much data before any login");
    }
  }

  @Override
  public void refuse(String reason) {
    connection.close(true, 1, Unpooled.copiedBuffer(reason, US_ASCII));
  }

  private void endHandshake() {
    if (shaking) {
      anonymous.endHandshake();
    }
    shaking = false;
  }

  private void endAnonymity() {
    anonymous.remove(this, counted ? firstAddress.getAddress() : null);
    counted = false;
    if (watch != null && !shaking) {
      watch.cancel(false);
    }
  }

  @Override
  public void channelActive(ChannelHandlerContext ctx) {
    endHandshake();
    host.add(this);
    if (authenticated) {
      endAnonymity();
    } else {
      counted = anonymous.count(firstAddress.getAddress());
      if (!counted) {
        ctx.executor()
            .execute(() -> refuse("too many connections from this address have not logged in"));
      }
    }
    List.copyOf(afterHandshake).forEach(Runnable::run);
    afterHandshake.clear();
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
    if (event instanceof QuicPathEvent.New && ++addressChanges == QuicTuning.MAX_PATHS / 2) {
      tell(EdgeProtocol.RETIRE);
      ctx.executor().execute(() -> host.moveSessionsOff(this));
    }
  }

  /** Whether its sessions should move to a new connection before this one runs out of paths. */
  boolean isWornOut() {
    return addressChanges >= QuicTuning.MAX_PATHS / 2;
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
    Faults.log(cause);
  }

  /** Whether an edge still holds it. An edge hangs up on a draining appliance when it is done. */
  public boolean isControlled() {
    return control != null && host.isDraining();
  }

  boolean isEstablished() {
    return connection.isActive();
  }

  void whenEstablished(Runnable action) {
    afterHandshake.add(action);
  }

  /**
   * The address at which the peer has last answered. A peer that has answered at none gets no
   * further than its first packets, and has the address that those came from.
   */
  public InetSocketAddress address() {
    return requireNonNullElse(validated.get(), requireNonNullElse(ticketAddress, firstAddress));
  }

  /** Where its latest packet says that it comes from. */
  InetSocketAddress claimedAddress() {
    return validated.claimed();
  }

  void noteEarlyLogin(InetSocketAddress issuedTo) {
    ticketAddress = issuedTo;
  }

  public String protocol() {
    SSLEngine engine = connection.sslEngine();
    return engine == null ? "" : requireNonNullElse(engine.getApplicationProtocol(), "");
  }

  void loggedIn() {
    if (authenticated) {
      return;
    }
    authenticated = true;
    SharedCharge state = new SharedCharge(host.budget(), STATE_BYTES);
    connection.closeFuture().addListener(closed -> state.release());
    endAnonymity();
    issueTickets();
  }

  /** Takes the edge's control stream. Returns what to run whenever bytes arrive on it. */
  Runnable attachControl(Duplex channel, Inbox in, Outbox out) {
    if (control != null) {
      throw PgException.protocol("this connection already has a control stream");
    }
    ControlStream client = new ControlStream(channel, in, out);
    control = client;
    Wire.message(client.out.buffer(), EdgeProtocol.HELLO, host.resetProbe());
    epoch.attach(client.out);
    tellOfPools(client);
    if (host.isDraining()) {
      Wire.empty(client.out.buffer(), EdgeProtocol.DRAINING);
    }
    issueTickets();
    return () -> readControl(client);
  }

  private void readControl(ControlStream client) {
    // Ahead of any lease, which says that the edge has heard all news.
    sendUntold();
    tellOfPools(client);
    while (client.in.next() && client.in.isWhole(Wire.MAX_SMALL_MESSAGE)) {
      char type = client.in.type();
      ByteBuf body = client.in.take();
      if (type == EdgeProtocol.IDENTITY) {
        identify(EdgeIdentity.read(body));
      } else if (type == EdgeProtocol.NAME) {
        edgeInfo = EdgeInfo.read(body.toString(US_ASCII));
      } else if (type == EdgeProtocol.END_EPOCH) {
        epoch.noteConfirmed();
      } else if (type == EdgeProtocol.WATCH) {
        watches.request(NewsRequest.read(body), client.out);
      } else if (type == EdgeProtocol.LEASE) {
        leaseAsked = true;
      } else if (client.channel.isWritable()) {
        Wire.empty(client.out.buffer(), EdgeProtocol.PING);
      }
    }
    // An edge asks once, and counts from then, so a late answer does no harm.
    if (leaseAsked && client.channel.isWritable() && host.mayLease()) {
      leaseAsked = false;
      epoch.renew(client.out);
    }
  }

  private void tellOfPools(ControlStream client) {
    if (toldOfPools != host.hasPools()) {
      toldOfPools = !toldOfPools;
      Wire.empty(client.out.buffer(), toldOfPools ? EdgeProtocol.HAS_POOLS : EdgeProtocol.NO_POOLS);
    }
  }

  /** The configuration has changed. */
  void reviewPools() {
    connection
        .eventLoop()
        .execute(
            () -> {
              if (control != null) {
                tellOfPools(control);
                control.out.flush();
              }
            });
  }

  private void identify(EdgeIdentity identity) {
    if (edge != null) {
      throw PgException.protocol("this edge has already said which it is");
    }
    edge = identity;
    for (QuicConnection other : host.links()) {
      if (identity.succeeds(other.edge)
          && other.address().getAddress().equals(address().getAddress())) {
        other.connection.eventLoop().execute(other::closeIfSilent);
      }
    }
  }

  /**
   * Its edge may have been killed, or may still be finishing its transactions beside its successor.
   */
  private void closeIfSilent() {
    if (!connection.isActive()) {
      return;
    }
    long heard = packetsReceived();
    tell(EdgeProtocol.PING);
    connection
        .eventLoop()
        .schedule(
            () -> {
              if (connection.isActive() && packetsReceived() == heard) {
                connection.close();
              }
            },
            SILENCE_NANOS + 4 * QuicStreams.of(connection).roundTripNanos(),
            NANOSECONDS);
  }

  long roundTripNanos() {
    if (streams == null) {
      streams = QuicStreams.of(connection);
    }
    return streams.roundTripNanos();
  }

  private long packetsReceived() {
    return connection.collectStats().getNow().recv();
  }

  private void issueTickets() {
    if (control == null || !authenticated) {
      return;
    }
    for (int i = 0; i < TICKETS; i++) {
      Wire.message(control.out.buffer(), EdgeProtocol.TICKET, host.issueTicket(address()));
    }
    control.out.flush();
  }

  void tell(char message) {
    connection
        .eventLoop()
        .execute(
            () -> {
              untold.add(message);
              sendUntold();
            });
  }

  private void sendUntold() {
    if (control == null || !control.channel.isWritable() || untold.isEmpty()) {
      return;
    }
    for (char message : untold) {
      Wire.empty(control.out.buffer(), message);
    }
    untold.clear();
    control.out.flush();
  }

  public @Nullable EdgeInfo edgeInfo() {
    return edgeInfo;
  }

  public int sessionCount() {
    return sessions;
  }

  public boolean usedEarlyData() {
    return ticketAddress != null;
  }

  public int addressChanges() {
    return addressChanges;
  }

  public Instant connectedAt() {
    return connectedAt;
  }

  /** Runs the reading on the connection's loop. Empty if the connection has closed meanwhile. */
  public <T> CompletableFuture<Optional<T>> readStats(
      BiFunction<QuicConnectionPathStats, QuicConnectionStats, T> reading) {
    return CompletableFuture.supplyAsync(
        () ->
            Optional.ofNullable(connection.isActive() ? QuicPaths.active(connection) : null)
                .map(path -> reading.apply(path, connection.collectStats().getNow())),
        connection.eventLoop());
  }
}
