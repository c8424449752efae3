package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import org.jspecify.annotations.Nullable;

/**
 * Where a tunnel stands. Every phase can end in Closed.
 *
 * <pre>
 * AwaitingStartup ──▶ ForwardingCancel
 *       │
 *       ▼
 *    Dialing ──▶ LoggingIn ──▶ Replicating
 *     ▲   ▲        │   │
 *     │   └────────┘   ▼
 *     │  early data  Forwarding
 *     │  was lost      │   ▲ the session cannot move
 *     │                ▼   │
 *     └──────────────  Moving
 * </pre>
 */
sealed interface TunnelPhase {
  /** A phase after the client has said who it is. */
  sealed interface Started extends TunnelPhase {
    ClientLogin login();
  }

  /** A phase with a stream to an appliance. */
  sealed interface Connected extends Started {
    Inbox replies();
  }

  /** A phase in which the appliance has given the key that cancels there. */
  sealed interface Greeted extends Connected {
    CancelKey applianceKey();
  }

  record AwaitingStartup(int encryptionRequests) implements TunnelPhase {}

  record ForwardingCancel() implements TunnelPhase {}

  record Dialing(ClientLogin login) implements Started {}

  /** The appliance has not greeted yet. The edge may have, and then queries already pass. */
  record LoggingIn(
      ClientLogin login,
      Inbox replies,
      Outlet stream,
      byte @Nullable [] ticket,
      ApplianceGreeting greeting)
      implements Connected {}

  record Forwarding(ClientLogin login, Inbox replies, CancelKey applianceKey) implements Greeted {}

  /** The edge has asked for the session's state, and sends nothing until the answer. */
  record Moving(ClientLogin login, Inbox replies, CancelKey applianceKey) implements Greeted {}

  /** Bytes pass both ways unread. */
  record Replicating(ClientLogin login, Inbox replies, CancelKey applianceKey) implements Greeted {}

  record Closed() implements TunnelPhase {}
}
