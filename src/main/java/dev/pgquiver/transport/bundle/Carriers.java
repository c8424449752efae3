package dev.pgquiver.transport.bundle;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.QuicTuning;
import io.netty.buffer.ByteBuf;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The one-way streams on which bundles leave. One is used again only when a loss in what it last
 * took has had time to be repaired, so that a loss holds up no later bundle.
 */
final class Carriers {
  /** Added to two round trips, for the delay of acknowledgements and timers. */
  private static final long REPAIR_NANOS = MILLISECONDS.toNanos(10);

  private final BundleLink link;

  /** The one that was used longest ago is first. */
  private final Set<Carrier> all = new LinkedHashSet<>();

  final class Carrier implements Duplex.Reader {
    private final Duplex stream;
    private long usedAt;

    /** Set while it has carried nothing but this session's pieces since it was taken. */
    private @Nullable Duplex soleUser;

    private Carrier(Duplex stream) {
      this.stream = stream;
    }

    boolean hasRoom() {
      return stream.isWritable();
    }

    void send(ByteBuf frames, long now) {
      usedAt = now;
      all.remove(this);
      all.add(this);
      stream.write(frames);
    }

    @Override
    public void received(ByteBuf data) {
      data.release();
    }

    @Override
    public void writable() {
      link.wake(0);
    }

    @Override
    public void closed() {
      link.abort("a carrier has ended");
    }
  }

  Carriers(BundleLink link) {
    this.link = link;
  }

  /** Null if the peer allows no more, and the oldest is full. */
  @Nullable Carrier take(long now) {
    Carrier oldest = all.isEmpty() ? null : all.iterator().next();
    boolean rested =
        oldest != null
            && oldest.hasRoom()
            && now - oldest.usedAt > 2 * link.roundTripNanos() + REPAIR_NANOS;
    Duplex opened = rested || all.size() >= QuicTuning.MAX_STREAMS ? null : link.openCarrier();
    if (opened != null) {
      Carrier added = new Carrier(opened);
      opened.readWith(added);
      return added;
    }
    if (oldest == null || !oldest.hasRoom()) {
      return null;
    }
    oldest.soleUser = null;
    return oldest;
  }

  /** A session's large pieces follow each other on one carrier, where they stay in order. */
  @Nullable Carrier takeFor(Duplex user, @Nullable Carrier last, long now) {
    Carrier carrier = last != null && last.soleUser == user ? last : take(now);
    if (carrier != null) {
      carrier.soleUser = user;
    }

    return carrier;
  }
}
