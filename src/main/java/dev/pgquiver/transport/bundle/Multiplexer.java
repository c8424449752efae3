package dev.pgquiver.transport.bundle;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.QuicTuning;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.EventLoop;
import io.netty.util.collection.IntObjectHashMap;
import io.netty.util.collection.IntObjectMap;
import io.netty.util.concurrent.Future;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.List;
import java.util.Queue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Carries the small messages of many sessions in one packet, where quiche would give each stream a
 * packet of its own.
 *
 * <p>A <i>bundle</i> is a packet's worth of {@link Frame}s. Each leaves on a {@link Carriers
 * carrier} that holds nothing else in flight, so a loss delays only the sessions in that packet.
 * Carriers are always read; each session has its own {@link ReceiveWindow}.
 */
public final class Multiplexer implements BundledStream.Owner, CarrierReader.Streams {
  /** What is left of a packet beside QUIC's headers and an acknowledgement. */
  static final int BUNDLE_BYTES = 1100;

  static final int MAX_STREAMS = 2 * QuicTuning.MAX_STREAMS;

  private static final int MAX_SMALL = BUNDLE_BYTES - 4 * Frame.HEADER;
  private static final int MAX_PIECE = 32 * 1024;
  private static final int MAX_OVERTAKEN = 8 * MAX_STREAMS;

  private final BundleLink link;
  private final EventLoop loop;
  private final MemoryBudget budget;
  private final @Nullable Consumer<Duplex> acceptor;
  private final Carriers carriers;
  private final IntObjectMap<BundledStream> streams = new IntObjectHashMap<>();

  /**
   * A ring of the last ids below {@link #nextId}, set for those whose first frame has been
   * overtaken.
   */
  private final BitSet overtaken = new BitSet(0);

  private final Queue<BundledStream> dueSmall = new ArrayDeque<>();
  private final Queue<BundledStream> dueLarge = new ArrayDeque<>();
  private final Future<?> reviews;
  private Carriers.@Nullable Carrier latest;
  private int nextId;
  private boolean closed;

  /** Only the side without an {@code acceptor} opens streams. */
  public Multiplexer(
      BundleLink link, EventLoop loop, MemoryBudget budget, @Nullable Consumer<Duplex> acceptor) {
    this.link = link;
    this.loop = loop;
    this.budget = budget;
    this.acceptor = acceptor;
    this.carriers = new Carriers(link);
    this.reviews = loop.scheduleWithFixedDelay(this::returnSpareCredit, 1, 1, SECONDS);
  }

  void returnSpareCredit() {
    streams.values().forEach(BundledStream::returnSpareCredit);
  }

  /** Null if it takes no more. */
  public @Nullable Duplex open() {
    return closed || nextId == Integer.MAX_VALUE || streams.size() >= QuicTuning.MAX_STREAMS
        ? null
        : add(nextId++);
  }

  private BundledStream add(int id) {
    BundledStream stream = new BundledStream(this, id, loop, budget);
    streams.put(id, stream);
    return stream;
  }

  public void readCarrier(Duplex carrier) {
    carrier.readWith(new CarrierReader(this));
  }

  /** The stream that a frame is for, which its first one opens. Null if it has ended here. */
  @Override
  public @Nullable BundledStream find(int id) {
    BundledStream known = streams.get(id);
    if (known != null || acceptor == null || closed || (id < nextId && !isOvertaken(id))) {
      return known;
    }
    if (id == Integer.MAX_VALUE || id - nextId >= MAX_OVERTAKEN) {
      throw PgException.protocol("too many bundled streams were skipped");
    }
    for (; nextId <= id; nextId++) {
      overtaken.set(nextId % MAX_OVERTAKEN);
    }
    overtaken.clear(id % MAX_OVERTAKEN);
    BundledStream opened = add(id);
    if (streams.size() > MAX_STREAMS) {
      opened.close();
    } else {
      acceptor.accept(opened);
    }
    return streams.get(id);
  }

  private boolean isOvertaken(int id) {
    return id >= 0 && nextId - id <= MAX_OVERTAKEN && overtaken.get(id % MAX_OVERTAKEN);
  }

  @Override
  public void noteDue(BundledStream stream, int bytes) {
    if (!stream.dueSmall) {
      stream.dueSmall = true;
      dueSmall.add(stream);
    }
    link.wake(bytes);
  }

  @Override
  public void ended(BundledStream stream) {
    streams.remove((int) stream.id);
    if (closed || stream.hasPeerEnded()) {
      return;
    }
    noteDue(stream, 0);
    if (dueSmall.size() > 4 * MAX_STREAMS) {
      abort("the ends of its streams are not read");
    }
  }

  /** Fills bundles for as long as they leave at once. */
  public void sendSmall(long now) {
    while (skipToSmall() && (latest == null || latest.hasRoom())) {
      latest = carriers.take(now);
      if (latest == null) {
        return;
      }
      ByteBuf bundle = ByteBufAllocator.DEFAULT.directBuffer(BUNDLE_BYTES);
      while (skipToSmall()
          && bundle.writerIndex() + smallBytes(dueSmall.element()) <= BUNDLE_BYTES) {
        BundledStream stream = nextDue();
        if (isSmall(stream.sendable())) {
          stream.writeData(bundle, stream.sendable());
        }
        stream.writeNotices(bundle);
      }
      latest.send(bundle, now);
    }
  }

  private static boolean isSmall(int length) {
    return length > 0 && length <= MAX_SMALL;
  }

  private static int smallBytes(BundledStream stream) {
    return stream.noticeBytes()
        + (isSmall(stream.sendable()) ? Frame.HEADER + stream.sendable() : 0);
  }

  /** Returns whether a stream is due that has something for a bundle. */
  private boolean skipToSmall() {
    while (!dueSmall.isEmpty() && smallBytes(dueSmall.element()) == 0) {
      nextDue();
    }
    return !dueSmall.isEmpty();
  }

  private BundledStream nextDue() {
    BundledStream stream = dueSmall.remove();
    stream.dueSmall = false;
    if (stream.sendable() > MAX_SMALL && !stream.dueLarge) {
      stream.dueLarge = true;
      dueLarge.add(stream);
    }
    return stream;
  }

  /** Sends piece by piece, stream by stream, until none has both data and room. */
  public void sendLarge(long now) {
    for (int stalled = 0; stalled < dueLarge.size(); ) {
      BundledStream stream = dueLarge.remove();
      int length = Math.min(MAX_PIECE, stream.sendable());
      if (length == 0) {
        stream.dueLarge = false;
        continue;
      }
      dueLarge.add(stream);
      Carriers.Carrier carrier = carriers.takeFor(stream, stream.carrier, now);
      stream.carrier = carrier;
      if (carrier == null || !carrier.hasRoom()) {
        stalled++;
        continue;
      }
      stalled = 0;
      latest = carrier == latest ? null : latest;
      ByteBuf piece = ByteBufAllocator.DEFAULT.directBuffer(Frame.HEADER + length);
      stream.writeData(piece, length);
      carrier.send(piece, now);
    }
    // A stream may have ended with its last piece.
    sendSmall(now);
  }

  @Override
  public void abort(String reason) {
    link.abort(reason);
  }

  /** The connection has closed. */
  public void close() {
    closed = true;
    reviews.cancel(false);
    List.copyOf(streams.values()).forEach(BundledStream::close);
    dueSmall.clear();
    dueLarge.clear();
  }
}
