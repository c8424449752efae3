package dev.pgquiver.transport;

import dev.pgquiver.core.protocol.PgException;
import io.netty.handler.codec.DecoderException;
import io.netty.handler.codec.quic.QuicException;
import io.netty.util.internal.logging.InternalLogger;
import io.netty.util.internal.logging.InternalLoggerFactory;
import java.io.IOException;

/** Logs our own bugs, and stays quiet about what peers and networks do all day. */
public final class Faults {
  private static final InternalLogger LOG = InternalLoggerFactory.getInstance(Faults.class);

  private Faults() {}

  public static void log(Throwable cause) {
    boolean foreign =
        cause instanceof IOException
            || cause instanceof PgException
            || cause instanceof DecoderException
            || cause instanceof QuicException;
    if (foreign) {
      LOG.debug("A connection failed", cause);
    } else {
      LOG.error("Unexpected failure; the connection is closed", cause);
    }
  }

  /** A periodic task that a failure does not end. */
  public static Runnable guarded(Runnable task) {
    return () -> {
      try {
        task.run();
      } catch (RuntimeException failure) {
        LOG.error("Unexpected failure in a periodic task", failure);
      }
    };
  }
}
