package dev.pgquiver.transport.quic;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.QuicTuning;
import dev.pgquiver.transport.bundle.BundleLink;
import dev.pgquiver.transport.bundle.Multiplexer;
import dev.pgquiver.transport.quic.internal.QuicInternals;
import dev.pgquiver.transport.quic.internal.Quiche;
import dev.pgquiver.transport.quic.internal.StreamBuffer;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelDuplexHandler;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicConnectionPathStats;
import io.netty.handler.codec.quic.QuicTransportParameters;
import io.netty.util.AttributeKey;
import io.netty.util.collection.LongObjectHashMap;
import io.netty.util.collection.LongObjectMap;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.function.Consumer;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/**
 * The streams of one QUIC connection. Netty's codec makes the connection and its packets, but never
 * sees a stream: it would give each a channel, and visit them all for every packet.
 */
public final class QuicStreams implements BundleLink, QuicStream.Connection {
  /** Decides when the packets of a socket's connections leave. */
  abstract static class Batcher extends ChannelDuplexHandler {
    final StreamBuffer buffer = new StreamBuffer();

    abstract void noteRead(QuicStreams reader);

    abstract void noteWrite(QuicStreams writer, int length);
  }

  private static final AttributeKey<QuicStreams> KEY =
      AttributeKey.valueOf(QuicStreams.class, "streams");

  // The low bits of a stream's id.
  private static final int BY_SERVER = 1;
  private static final int ONE_WAY = 2;

  /** When room is short, a backlog of up to this goes first. */
  private static final int SMALL = 2 * QuicTuning.MAX_SENT;

  final QuicChannel connection;

  /** Whether it is in the batcher's list. */
  boolean dueToSend;

  private final Batcher batcher;
  private final MemoryBudget budget;
  private final @Nullable Consumer<Duplex> acceptor;
  private final LongObjectMap<QuicStream> streams = new LongObjectHashMap<>(4);
  private final Queue<QuicStream> blocked = new ArrayDeque<>(0);
  private @Nullable Multiplexer multiplexer;
  private long pointer;
  private long nextTwoWay;
  private long nextOneWay;
  private long roundTrip;
  private long measuredAt = System.nanoTime() - SECONDS.toNanos(1);

  private QuicStreams(
      QuicChannel connection, MemoryBudget budget, @Nullable Consumer<Duplex> acceptor) {
    this.connection = connection;
    this.batcher = connection.parent().pipeline().get(Batcher.class);
    this.budget = budget;
    this.acceptor = acceptor;
    this.nextOneWay = ONE_WAY | (acceptor == null ? 0 : BY_SERVER);
  }

  /**
   * The channel must not read by itself. A server gives an {@code acceptor} for its peer's streams.
   */
  static void attach(
      QuicChannel connection, MemoryBudget budget, @Nullable Consumer<Duplex> acceptor) {
    QuicStreams streams = new QuicStreams(connection, budget, acceptor);
    connection.attr(KEY).set(streams);
    connection.closeFuture().addListener(closed -> streams.closeAll());
  }

  public static QuicStreams of(QuicChannel connection) {
    return connection.attr(KEY).get();
  }

  /**
   * Opens a client's stream, which ends when either side ends it. Null if the connection takes no
   * more.
   */
  public @Nullable Duplex open() {
    QuicStream stream = open(nextTwoWay);
    nextTwoWay += stream == null ? 0 : 4;
    return stream;
  }

  /** Whether the appliance takes {@link Multiplexer bundles}. Ask once the handshake is over. */
  public boolean offersBundles() {
    QuicTransportParameters peer =
        connection.isActive() ? connection.peerTransportParameters() : null;
    return peer != null && peer.initialMaxStreamsUni() >= QuicTuning.MAX_STREAMS;
  }

  /** As {@link #open}, for a stream that shares its packets with others. */
  public @Nullable Duplex openBundled() {
    return isOpen() ? multiplexer().open() : null;
  }

  private Multiplexer multiplexer() {
    if (multiplexer == null) {
      multiplexer = new Multiplexer(this, connection.eventLoop(), budget, acceptor);
    }
    return multiplexer;
  }

  @Override
  public @Nullable Duplex openCarrier() {
    QuicStream stream = open(nextOneWay);
    nextOneWay += stream == null ? 0 : 4;
    return stream;
  }

  private @Nullable QuicStream open(long id) {
    return pointer() == 0
            || Quiche.writeStream(pointer, id, Quiche.addressOf(Unpooled.EMPTY_BUFFER), 0, false)
                < 0
        ? null
        : add(id);
  }

  private QuicStream add(long id) {
    // A carrier holds at most one piece, and evicting it would end every session.
    QuicStream stream =
        new QuicStream(
            this,
            id,
            connection.eventLoop(),
            (id & ONE_WAY) == 0 ? budget : MemoryBudget.UNLIMITED);
    streams.put(id, stream);
    return stream;
  }

  @Override
  public boolean isOpen() {
    return connection.isOpen();
  }

  /** 0 unless the connection can be used. */
  long pointer() {
    if (!isOpen()) {
      pointer = 0;
    } else if (pointer == 0) {
      pointer = QuicInternals.pointerOf(connection);
    }
    return pointer;
  }

  private boolean isOwn(long id) {
    return (id & BY_SERVER) == (acceptor == null ? 0 : BY_SERVER);
  }

  @Override
  public boolean canRead(long id) {
    return (id & ONE_WAY) == 0 || !isOwn(id);
  }

  /** Returns how much quiche has taken, or less than 0 if the stream takes nothing any more. */
  @Override
  public int send(long id, ByteBuf data, boolean last) {
    if (pointer() == 0) {
      return -1;
    }
    int sent = Quiche.writeStream(pointer, id, Quiche.addressOf(data), data.readableBytes(), last);
    if (sent >= 0) {
      wake(sent);
    }
    return sent == Quiche.DONE ? 0 : sent;
  }

  @Override
  public void awaitRoom(QuicStream stream) {
    blocked.add(stream);
  }

  boolean awaitsRoom() {
    return !blocked.isEmpty();
  }

  @Override
  public StreamBuffer receive(long id) {
    // Reading can make a window update due.
    batcher.noteRead(this);
    return batcher.buffer.fill(pointer(), id);
  }

  @Override
  public void forget(long id) {
    streams.remove(id);
  }

  @Override
  public void wake(int bytes) {
    batcher.noteWrite(this, bytes);
  }

  /** Hands over what packets have brought. */
  void read() {
    int count = pointer() == 0 ? 0 : batcher.buffer.findReadable(pointer);
    long[] ids = batcher.buffer.ids;
    for (int i = 0; i < count && isOpen(); i++) {
      QuicStream stream = streams.get(ids[i]);
      (stream != null ? stream : accept(ids[i])).resume();
    }
  }

  private QuicStream accept(long id) {
    QuicStream stream = add(id);
    if ((id & ONE_WAY) == 0 && acceptor != null) {
      acceptor.accept(stream);
    } else if ((id & ONE_WAY) != 0 && isEdges()) {
      multiplexer().readCarrier(stream);
    }
    // With no reader, what an HTTP/3 library sends on its own streams is discarded.
    return stream;
  }

  private boolean isEdges() {
    SSLEngine engine = connection.sslEngine();
    return engine != null && EdgeProtocol.ALPN.equals(engine.getApplicationProtocol());
  }

  /** Gives quiche all that it has room for, the small things first. */
  void write(long now) {
    sendBacklogs(SMALL);
    if (multiplexer != null) {
      multiplexer.sendSmall(now);
    }
    sendBacklogs(Integer.MAX_VALUE);
    if (multiplexer != null) {
      multiplexer.sendLarge(now);
    }
  }

  private void sendBacklogs(int upTo) {
    for (int left = blocked.size(); left > 0 && !blocked.isEmpty(); left--) {
      QuicStream stream = blocked.remove();
      if (stream.unsentBytes() > upTo || stream.sendBacklog()) {
        blocked.add(stream);
      }
    }
  }

  @Override
  public long roundTripNanos() {
    return roundTrip;
  }

  void measure(long now) {
    if (now - measuredAt >= SECONDS.toNanos(1) && connection.isActive()) {
      measuredAt = now;
      QuicConnectionPathStats path = QuicPaths.active(connection);
      roundTrip = path == null ? roundTrip : path.rtt();
    }
  }

  @Override
  public void abort(String reason) {
    connection.close(true, 1, Unpooled.copiedBuffer(reason, US_ASCII));
  }

  private void closeAll() {
    if (multiplexer != null) {
      multiplexer.close();
    }
    List.copyOf(streams.values()).forEach(QuicStream::close);
    streams.clear();
    blocked.clear();
  }
}
