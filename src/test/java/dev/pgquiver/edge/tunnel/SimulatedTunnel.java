package dev.pgquiver.edge.tunnel;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.earlyreply.Epoch;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.support.Messages;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A driver without sockets, between a model client and model appliances. */
final class SimulatedTunnel {
  static final byte[] TICKET = {1, 2, 3};

  final ModelClient client = new ModelClient();
  final List<String> ran = new ArrayList<>();
  final TunnelMachine machine;
  ModelAppliance appliance;
  Epoch epoch;
  TunnelCommand.OpenStream dialing;
  boolean earlyBegin = true;
  boolean inEarlyData;
  boolean cancelUnderWay;
  boolean cancelUnacknowledged;
  boolean closed;
  private long now;

  SimulatedTunnel(TunnelContext context) {
    machine =
        new TunnelMachine(context, CancelKey.random(), Map.of(), client.up.arrived, client.down);
  }

  void advance() {
    int before = appliance == null ? 0 : appliance.up.underWay();
    boolean mustHold = cancelUnderWay && !client.up.arrived.isMidMessage();
    machine.advance(now++);
    if (mustHold && appliance != null && appliance.up.underWay() > before) {
      ByteBuf up = appliance.up.buffer();
      assertThat((char) up.getByte(up.readerIndex() + before))
          .as("what overtakes a cancel")
          .isEqualTo(EdgeProtocol.ANSWERED_BEGIN);
      assertThat(appliance.up.underWay() - before)
          .isEqualTo(Wire.HEADER + Messages.query("BEGIN").length);
    }
    for (TunnelCommand command = machine.poll(); command != null; command = machine.poll()) {
      carryOut(command);
    }
  }

  private void carryOut(TunnelCommand command) {
    if (command instanceof TunnelCommand.OpenStream open) {
      assertThat(appliance).isNull();
      assertThat(dialing).isNull();
      dialing = open;
    } else if (command instanceof TunnelCommand.CloseStream) {
      assertThat(appliance).isNotNull();
      appliance = null;
      inEarlyData = false;
    } else if (command instanceof TunnelCommand.SendCancel cancel) {
      assertThat(cancel.key()).isEqualTo(appliance.key);
      assertThat(cancelUnderWay).isFalse();
      cancelUnderWay = true;
    } else if (command instanceof TunnelCommand.AcknowledgeCancels) {
      cancelUnacknowledged = false;
    } else {
      assertThat(command).isInstanceOf(TunnelCommand.CloseClient.class);
      assertThat(closed).isFalse();
      closed = true;
    }
  }

  void openStream(boolean early) {
    if (dialing != null) {
      inEarlyData = early && dialing.mayGoEarly();
      dialing = null;
      epoch = new Epoch();
      appliance = new ModelAppliance(ran, earlyBegin);
      machine.streamOpened(
          appliance.down.arrived, appliance.up, epoch, inEarlyData ? TICKET : null, now);
      advance();
    }
  }

  void completeHandshake() {
    if (inEarlyData) {
      inEarlyData = false;
      machine.handshakeCompleted();
      advance();
    }
  }

  void loseStream() {
    machine.streamLost(PgError.fatal(PgError.CONNECTION_FAILURE, "lost"));
    advance();
  }

  void requestCancel() {
    cancelUnacknowledged = true;
    machine.cancelRequested();
    advance();
  }

  void settleCancel() {
    if (cancelUnderWay) {
      cancelUnderWay = false;
      machine.cancelSettled();
      advance();
    }
  }

  void fromClient(int bytes) {
    client.up.deliver(bytes);
    advance();
  }

  void toClient(int bytes) {
    client.down.deliver(bytes);
    client.read();
  }

  /** Early data arrives only if its handshake succeeds. */
  void toAppliance(int bytes) {
    if (appliance != null && !inEarlyData) {
      appliance.up.deliver(bytes);
      appliance.serve();
    }
  }

  void fromAppliance(int bytes) {
    if (appliance != null) {
      appliance.down.deliver(bytes);
      advance();
    }
  }

  /** Lets the client and the edge talk, while nothing crosses the link. */
  void settleLocally() {
    do {
      fromClient(Integer.MAX_VALUE);
      toClient(Integer.MAX_VALUE);
    } while (client.up.underWay() > 0);
  }

  /** Delivers everything, until nobody has more to say. */
  void settle() {
    do {
      if (appliance != null) {
        appliance.up.writable = true;
      }
      openStream(false);
      completeHandshake();
      settleCancel();
      toAppliance(Integer.MAX_VALUE);
      fromAppliance(Integer.MAX_VALUE);
      settleLocally();
    } while (dialing != null
        || cancelUnderWay
        || (appliance != null && appliance.up.underWay() > 0));
  }
}
