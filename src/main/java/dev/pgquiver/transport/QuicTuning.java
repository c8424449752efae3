package dev.pgquiver.transport;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.netty.handler.codec.quic.FlushStrategy;
import io.netty.handler.codec.quic.Quic;
import io.netty.handler.codec.quic.QuicCodecBuilder;
import io.netty.handler.codec.quic.QuicCongestionControlAlgorithm;

/** The transport parameters of both ends, each with its reason. */
public final class QuicTuning {
  public static final int MAX_STREAMS = 1024;

  /** Long enough to sit out an outage of ten seconds with the back-off that follows it. */
  public static final int IDLE_TIMEOUT_SECONDS = 40;

  /** The library keeps every address that a connection has had, up to the limit on its ids. */
  public static final int MAX_PATHS = 1024;

  public static final int MAX_SENT = 1200;
  static final int MAX_RECEIVED = 1536;
  public static final int ID_LENGTH = 14;
  public static final int STREAM_WINDOW = 256 * 1024;

  private QuicTuning() {}

  public static <B extends QuicCodecBuilder<B>> B apply(B builder) {
    return builder
        .localConnectionIdLength(ID_LENGTH)
        // Streams share one window, so a controller that halves it on each loss stalls them all.
        .congestionControlAlgorithm(QuicCongestionControlAlgorithm.BBR)
        // For BBR this is also the floor, and one connection stands for many TCP connections.
        .initialCongestionWindowPackets(64)
        .maxIdleTimeout(IDLE_TIMEOUT_SECONDS, SECONDS)
        .maxAckDelay(5, MILLISECONDS)
        .maxSendUdpPayloadSize(MAX_SENT)
        .maxRecvUdpPayloadSize(1500)
        // Only streams are flow-controlled: with a shared window, stalled ones would block the
        // rest.
        .initialMaxData(1L << 60)
        .initialMaxStreamDataBidirectionalLocal(STREAM_WINDOW)
        .initialMaxStreamDataBidirectionalRemote(STREAM_WINDOW)
        // These carry bundles. To offer so many tells an edge that it may send them.
        .initialMaxStreamsUnidirectional(MAX_STREAMS)
        .initialMaxStreamDataUnidirectional(2 * STREAM_WINDOW)
        .flushStrategy(FlushStrategy.afterNumPackets(32));
  }

  public static void requireNativeLibrary() {
    if (!Quic.isAvailable()) {
      throw new SetupException(
          "the QUIC library does not load on "
              + System.getProperty("os.name")
              + " "
              + System.getProperty("os.arch")
              + "; use Linux with glibc or macOS (x86-64 or ARM) or Windows (x86-64), with a"
              + " temporary directory that allows execution",
          Quic.unavailabilityCause());
    }
  }
}
