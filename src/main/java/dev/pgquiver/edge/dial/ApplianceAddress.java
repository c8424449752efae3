package dev.pgquiver.edge.dial;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.readcache.NewsChannel;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import io.netty.channel.ConnectTimeoutException;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** One address of an appliance, and the QUIC connections to it. */
final class ApplianceAddress implements ApplianceConnection.Owner {

  /** More would fill bundles better, but a connection's sessions share its congestion window. */
  private static final int SESSIONS_PER_CONNECTION = 250;

  /**
   * A client takes a connection that is so many times too full rather than wait for a handshake.
   */
  private static final int OVERLOAD = 4;

  private static final int SPARE_STREAMS = 8;
  private static final int MAX_HANDSHAKES = 16;
  private static final int MAX_TICKETS = 64;
  private static final long REDIAL_NANOS = SECONDS.toNanos(1);
  private static final long REFUSED_REDIAL_NANOS = SECONDS.toNanos(60);
  private static final long UNUSED_NANOS = SECONDS.toNanos(20);

  /** Hears when waiting clients should be looked at again. */
  interface Owner {
    void serveWaiting();

    /** Notes why an attempt failed. If it is the certificate, waiting longer would not help. */
    void failed(String reason, boolean lasting);
  }

  final Reputation reputation = new Reputation();

  private final DialContext context;
  private final Owner owner;
  private final HostPort server;
  private final InetSocketAddress address;
  private final List<ApplianceConnection> connections = new ArrayList<>();
  private final Deque<byte[]> tickets = new ArrayDeque<>();
  private long dialedAt = System.nanoTime();
  private long tcpFailedAt = dialedAt - REDIAL_NANOS;
  private String lastNotice = "";
  private int streams;

  /**
   * Of two slots, the one with the latest session ticket. That is kept for a client's early data.
   */
  private int ticketSlot;

  private boolean listed = true;
  private boolean udpBlocked;
  private boolean distrusted;
  private boolean wasDraining;
  private boolean wasRefused;
  private boolean hasFailed;

  ApplianceAddress(DialContext context, Owner owner, HostPort server, InetSocketAddress address) {
    this.context = context;
    this.owner = owner;
    this.server = server;
    this.address = address;
  }

  /** Says whether a server's name still resolves to this address. */
  void setListed(boolean listed) {
    this.listed = listed;
  }

  boolean isUdpBlocked() {
    return udpBlocked;
  }

  boolean isDistrusted() {
    return distrusted;
  }

  /** Whether it has refused this edge's certificate since it last said hello. */
  boolean isRefusing() {
    return wasRefused;
  }

  int sessions() {
    return streams;
  }

  boolean takesSessions() {
    return listed
        && (connections.isEmpty()
            || !connections.stream().allMatch(connection -> connection.isDraining()));
  }

  boolean isAnswering() {
    return connections.stream()
        .anyMatch(connection -> connection.isUsable() && !connection.isDraining());
  }

  /** Whether a client that has another error to give should wait for this one. */
  boolean isWorthTrying() {
    return takesSessions() && (isAnswering() || udpBlocked || !hasFailed);
  }

  boolean isAt(ApplianceStream stream) {
    return address.equals(stream.address);
  }

  /** Its sessions learn that their connection is lost. */
  void giveUp() {
    notice(this + " has stopped answering while others do; its sessions are ended");
    hasFailed = true;
    connections.stream()
        .filter(each -> !each.isConnecting())
        .toList()
        .forEach(ApplianceConnection::close);
  }

  boolean isObsolete() {
    return !listed && connections.isEmpty();
  }

  /** Opens a stream if a connection has room, and dials ahead so that the next one will too. */
  @Nullable ApplianceStream openStream(int othersWaiting, boolean evenIfDraining) {

    ApplianceConnection best = null;
    int room = 0;
    int handshakes = 0;
    for (ApplianceConnection connection : connections) {
      if (connection.isConnecting()) {
        handshakes++;
        room += SESSIONS_PER_CONNECTION;
      } else if (connection.isUsable() && (evenIfDraining || !connection.isDraining())) {
        room += Math.max(0, SESSIONS_PER_CONNECTION - connection.streams());
        if (best == null
            || (best.streams() >= SESSIONS_PER_CONNECTION
                && connection.streams() < best.streams())) {
          best = connection;
        }
      }
    }
    for (;
        best != null
            && !best.isDraining()
            && room < othersWaiting + SPARE_STREAMS
            && handshakes < MAX_HANDSHAKES;
        handshakes++) {
      dial();
      room += SESSIONS_PER_CONNECTION;
    }
    return best == null || best.streams() >= OVERLOAD * SESSIONS_PER_CONNECTION
        ? null
        : openOn(best, null);
  }

  @Nullable ApplianceStream openEarlyStream() {
    ApplianceConnection connection =
        connections.stream().filter(ApplianceConnection::takesEarlyData).findFirst().orElse(null);
    return connection == null || tickets.isEmpty() || udpBlocked || wasDraining
        ? null
        : openOn(connection, tickets.removeLast());
  }

  private @Nullable ApplianceStream openOn(
      ApplianceConnection connection, byte @Nullable [] ticket) {
    Duplex stream = connection.openStream();
    if (stream == null) {
      return null;
    }
    streams++;
    stream.whenClosed(() -> streams--);
    return new ApplianceStream(server, address, stream, connection, connection.news, ticket);
  }

  boolean mayDialTcp(long now) {
    return context.fallback().port() != 0 && !distrusted && now - tcpFailedAt >= REDIAL_NANOS;
  }

  CompletableFuture<ApplianceStream> dialTcp() {
    return context
        .fallback()
        .connect(context.loop(), server.host(), address.getAddress())
        .handleAsync(
            (channel, failure) -> {
              udpBlocked = failure == null && !isAnswering();
              if (failure != null) {
                tcpFailedAt = System.nanoTime();
                throw new CompletionException(failure);
              }
              if (udpBlocked) {
                notice(
                    "QUIC gets no answer from "
                        + this
                        + ", so sessions use TLS over TCP port "
                        + context.fallback().port()
                        + " until it does");
              }
              context.counters().fallbackSessions().incrementAndGet();
              channel
                  .closeFuture()
                  .addListener(closed -> context.counters().fallbackSessions().decrementAndGet());
              return new ApplianceStream(
                  server,
                  address,
                  new ChannelDuplex(channel, context.budget()),
                  null,
                  new NewsChannel(context.readCache()),
                  null);
            },
            context.loop());
  }

  /** A client is waiting, so the next attempt is made at once. */
  void hurry() {
    if (takesSessions()
        && !udpBlocked
        && !wasDraining
        && (connections.stream()
                .noneMatch(each -> each.isConnecting() && each.ticketSlot == ticketSlot)
            || System.nanoTime() - dialedAt > REDIAL_NANOS / 2)) {
      dial();
    }
  }

  void dial() {
    dial(ticketSlot);
  }

  private void dial(int slot) {
    dialedAt = System.nanoTime();
    ApplianceConnection connection = new ApplianceConnection(context, address, slot, this);
    if (wasDraining) {
      connection.requireGreeting();
    }
    connections.add(connection);
    connection.connect(server, () -> connections.remove(connection));
  }

  @Override
  public void established(ApplianceConnection connection) {
    ticketSlot = connection.ticketSlot;
    distrusted = false;
    udpBlocked = false;
    hasFailed = false;
    // If the appliance has restarted, older connections learn it now.
    List.copyOf(connections).forEach(ApplianceConnection::sendProbe);
    context.events().quicConnected();
    owner.serveWaiting();
  }

  @Override
  public void failed(Throwable cause) {
    hasFailed = true;
    if (cause instanceof ApplianceConnection.TooOld) {
      distrusted = true;
      String reason = "it is too old for this edge; upgrade it to the edge's release";
      notice("cannot use " + this + ": " + reason);
      owner.failed(reason, true);
      return;
    }
    distrusted = cause instanceof SSLException;
    String reason =
        cause instanceof ConnectTimeoutException
            ? "no answer"
            : distrusted
                ? "TLS failed: "
                    + PgException.errorOf(cause).message()
                    + "; check the CA certificate, and that the appliance's certificate names "
                    + server.host()
                : "the handshake was refused; if the appliance requires a client certificate, give"
                    + " one";
    if (listed && !isAnswering() && !udpBlocked) {
      notice("cannot reach " + this + ": " + reason);
    }
    owner.failed(reason, distrusted);
  }

  @Override
  public void earlyDataReady() {
    owner.serveWaiting();
  }

  @Override
  public void refused(String reason) {
    wasRefused = true;
    notice(reason);
    owner.failed(reason, false);
  }

  @Override
  public void greeted() {
    wasDraining = false;
    wasRefused = false;
    // Until now, the appliance could still have refused the edge's certificate.
    notice("connected to " + this + " over QUIC");
    owner.serveWaiting();
  }

  @Override
  public void draining() {
    wasDraining = true;
    connections.forEach(ApplianceConnection::requireGreeting);
    notice(this + " is shutting down; its sessions are moving");
  }

  @Override
  public void restarted() {
    tickets.clear();
    notice(this + " has restarted");
    List.copyOf(connections).forEach(ApplianceConnection::sendProbe);
  }

  @Override
  public void hasPools(boolean any) {
    reputation.notePools(any);
  }

  @Override
  public void ticketReceived(byte[] ticket) {
    if (tickets.size() == MAX_TICKETS) {
      tickets.removeFirst();
    }
    tickets.addLast(ticket);
  }

  private void notice(String text) {
    if (!text.equals(lastNotice)) {
      context.events().notice(text);
    }
    lastNotice = text;
  }

  /** It keeps a connection ready, and tries harder while that is {@code wanted}. */
  void tick(long now, boolean wanted) {
    boolean doubtful = connections.stream().anyMatch(connection -> connection.isLate(now));
    reputation.review(silence(now), doubtful, now);
    boolean first = true;
    for (ApplianceConnection connection : List.copyOf(connections)) {
      if (connection.isConnecting()) {
        continue;
      }
      boolean kept = first && listed && connection.isUsable() && !connection.isDraining();
      if (connection.streams() == 0
          && !kept
          && (connection.isDraining()
              || connection.isSpent()
              || now - connection.usedAt() > UNUSED_NANOS)) {
        connection.close();
      } else {
        connection.tick(now, kept || doubtful);
      }
      first &= !kept;
    }
    long idlePause = wasRefused || distrusted ? REFUSED_REDIAL_NANOS : 2 * REDIAL_NANOS;
    if (first
        && listed
        && takesSessions()
        && now - dialedAt > (wanted ? REDIAL_NANOS : idlePause)) {
      dial(wanted ? ticketSlot : 1 - ticketSlot);
    }
  }

  /**
   * For how long none of its connections has answered, or -1 without one. Those that are seldom
   * pinged count by when they were last heard.
   */
  private long silence(long now) {
    long longest = -1;
    long sinceHeard = Long.MAX_VALUE;
    for (ApplianceConnection connection : connections) {
      if (!connection.isConnecting()) {
        longest = Math.max(longest, connection.silence(now));
        sinceHeard = Math.min(sinceHeard, now - connection.heardAt());
      }
    }
    return Math.min(longest, sinceHeard);
  }

  void close() {
    listed = false;
    List.copyOf(connections).forEach(ApplianceConnection::close);
  }

  @Override
  public String toString() {
    return server.describe(address);
  }
}
