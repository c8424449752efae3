package dev.pgquiver.transport.bundle;

import dev.pgquiver.transport.Duplex;
import org.jspecify.annotations.Nullable;

/** The QUIC connection on which a {@link Multiplexer} sends its bundles. */
public interface BundleLink {
  /** Null if the peer allows no more. */
  @Nullable Duplex openCarrier();

  /** Asks for the multiplexer to be told to send soon. It has so many bytes more to send. */
  void wake(int bytes);

  long roundTripNanos();

  /** Closes the connection. */
  void abort(String reason);
}
