package dev.pgquiver.core.session.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.earlyreply.Epoch;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.edge.tunnel.TunnelCommand;
import dev.pgquiver.edge.tunnel.TunnelContext;
import dev.pgquiver.edge.tunnel.TunnelMachine;
import dev.pgquiver.support.Messages;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/** A real tunnel machine between a model client and its session machine, with no password. */
final class SimulatedEdge {
  final Inbox fromClient = new Inbox();
  final Pipe toClient = new Pipe();
  final Inbox fromAppliance = new Inbox();
  final Pipe toAppliance = new Pipe();
  private final TunnelMachine machine;
  private final Epoch epoch;

  SimulatedEdge(TunnelContext context, Epoch epoch, Map<String, String> startup, Random random) {
    this.epoch = epoch;
    machine = new TunnelMachine(context, new CancelKey(1, 1), Map.of(), fromClient, toClient);
    Map<String, String> parameters = new HashMap<>(startup);
    parameters.put("user", "app");
    fromClient.add(Pipe.copyOf(Messages.of(new Opening.Startup(0, parameters)::write)));
    machine.advance(0);
    assertThat(machine.poll()).isInstanceOf(TunnelCommand.OpenStream.class);
    machine.streamOpened(fromAppliance, toAppliance, epoch, null, 0);
    // The session machine starts after the login.
    Inbox login = new Inbox();
    while (!toAppliance.isEmpty()) {
      toAppliance.deliver(login, random);
    }
  }

  void advance(long now) {
    if (epoch.renews(now)) {
      epoch.noteLeased();
    }
    machine.advance(now);
  }
}
