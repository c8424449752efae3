package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.readcache.Latch;
import org.jspecify.annotations.Nullable;

/** What a tunnel's machine asks of its driver, once the bytes that it wrote have been flushed. */
public sealed interface TunnelCommand {
  /**
   * Find a stream to an appliance, and answer with {@code streamOpened} or {@code abort}.
   *
   * @param mayGoEarly whether a stream in early data will do
   * @param resuming whether the session was handed back, and so should outwait a restart
   * @param sameAppliance whether it must lead where the last one did, since only that appliance
   *     knows what has run
   */
  record OpenStream(boolean mayGoEarly, boolean resuming, boolean sameAppliance)
      implements TunnelCommand {}

  /** The same to an appliance that this login has not been tried on, if one is within reach. */
  record OpenElsewhere() implements TunnelCommand {}

  /** The stream's appliance has refused the login, so the next ones should prefer another. */
  record NoteRefusal(String database) implements TunnelCommand {}

  /** End the stream, and report nothing more of it. */
  record CloseStream() implements TunnelCommand {}

  /**
   * Send this key to the stream's appliance in a CancelRequest, then call {@code cancelSettled}.
   */
  record SendCancel(CancelKey key) implements TunnelCommand {}

  /** No cancel that was requested of this tunnel can strike any more. Tell those who asked. */
  record AcknowledgeCancels() implements TunnelCommand {}

  /**
   * This client came only to cancel. Call {@code cancelRequested} on the tunnel with this key, or
   * send the key to every appliance if there is none. Then call {@code cancelSettled} here.
   */
  record ForwardCancel(CancelKey key) implements TunnelCommand {}

  /** Call {@code advance} after so long, and also when the latch opens. */
  record Wake(long afterNanos, @Nullable Latch latch) implements TunnelCommand {}

  record CloseClient() implements TunnelCommand {}
}
