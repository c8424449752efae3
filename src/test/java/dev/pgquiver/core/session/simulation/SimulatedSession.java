package dev.pgquiver.core.session.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.earlyreply.Epoch;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.memory.SharedCharge;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.session.Command;
import dev.pgquiver.core.session.Policy;
import dev.pgquiver.core.session.PoolCommand;
import dev.pgquiver.core.session.SessionLogin;
import dev.pgquiver.core.session.SessionMachine;
import dev.pgquiver.core.session.SessionObserver;
import dev.pgquiver.core.session.SessionObserver.Count;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.SqlCache;
import dev.pgquiver.core.state.Disposal;
import dev.pgquiver.core.state.Notification;
import dev.pgquiver.core.state.Notifications;
import dev.pgquiver.core.state.ServerNeeds;
import dev.pgquiver.core.state.Settings;
import dev.pgquiver.edge.tunnel.TunnelContext;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.Set;

/** A session machine with the driver's part played by chance: each event may come late. */
final class SimulatedSession implements SessionObserver {
  final ModelClient client;
  final SessionMachine machine;
  ModelPool.Connection connection;
  boolean claims;
  boolean cancels;
  boolean closed;
  boolean clientGone;

  private final Random random;
  private final ModelPool pool;
  private final SimulatedEdge edge;
  private final Inbox in = new Inbox();
  private final Pipe down = new Pipe();
  private final Set<String> channels = new HashSet<>();
  private final Queue<Set<String>> subscribing = new ArrayDeque<>();
  private boolean cancelSent;
  private ServerNeeds needs;

  /** Without {@code edges}, the client connects to the appliance itself. */
  SimulatedSession(
      long id, Policy policy, ModelPool pool, TunnelContext edges, Epoch epoch, Random random) {
    this.random = random;
    this.pool = pool;
    client = new ModelClient(id, random);
    edge = edges == null ? null : new SimulatedEdge(edges, epoch, client.startup, random);
    machine =
        new SessionMachine(
            new SessionLogin(id, new CancelKey(1, 1), Settings.of(client.startup), edge != null),
            in,
            down,
            policy,
            new SqlCache(),
            pool,
            this);
    machine.start(null);
  }

  /** What every event is followed by. */
  void drive(long now) {
    pool.startup = client.startup;
    machine.advance(now);
    for (PoolCommand told = machine.pollForPool(); told != null; told = machine.pollForPool()) {
      assertThat(closed).as("a command follows Close").isFalse();
    }
    for (Command command = machine.poll(); command != null; command = machine.poll()) {
      assertThat(closed).as("a command follows Close").isFalse();
      try {
        carryOut(command);
      } catch (AssertionError failure) {
        throw new AssertionError(command + " with " + client, failure);
      }
    }
  }

  private void carryOut(Command command) {
    if (command instanceof Command.Borrow || command instanceof Command.Resume) {
      assertThat(claims).as("a claim is open").isFalse();
      assertThat(connection != null)
          .as("it has a server")
          .isEqualTo(command instanceof Command.Resume);
      claims = true;
      needs = command instanceof Command.Borrow borrow ? borrow.needs() : null;
    } else if (command instanceof Command.Withdraw) {
      assertThat(claims).as("a claim is open").isTrue();
      claims = false;
    } else if (command instanceof Command.Release release) {
      assertThat(!cancels || release.disposal() == Disposal.CLOSE)
          .as("no cancel can strike the next borrower")
          .isTrue();
      pool.takeBack(connection, release);
      connection = null;
      cancels = false;
    } else if (command instanceof Command.SendCancel) {
      cancels = true;
      cancelSent = false;
    } else if (command instanceof Command.Subscribe subscribe) {
      subscribing.add(subscribe.channels());
      channels.addAll(subscribe.channels());
    } else if (command instanceof Command.Unsubscribe unsubscribe) {
      channels.removeAll(unsubscribe.channels());
    } else if (command instanceof Command.Close) {
      assertThat(List.of(claims, connection != null, !channels.isEmpty()))
          .as("a claim, a server or a channel is left")
          .containsOnly(false);
      closed = true;
      client.disturbed = true;
    }
  }

  /** Lets one thing happen that is due, and returns whether the one chosen was. */
  boolean step(int choice, long now) {
    boolean happened =
        switch (choice) {
          case 0 -> !clientGone && !closed && sendRequests(now);
          case 1 -> readReplies(now);
          case 2 -> connection != null && connection.up().deliver(connection.model.in, random);
          case 3, 4 -> connection != null && connection.model.step();
          case 5 ->
              connection != null && connection.model.out.deliver(connection.server.in(), random);
          case 6 -> claims && grant(now);
          case 7 -> cancels && carryCancel();
          default -> !closed && !subscribing.isEmpty() && answerSubscription();
        };
    if (happened) {
      drive(now);
    }
    return happened;
  }

  private boolean sendRequests(long now) {
    if (edge == null) {
      return client.out.deliver(in, random);
    }
    boolean any = client.out.deliver(edge.fromClient, random);
    edge.advance(now);
    return any | edge.toAppliance.deliver(in, random);
  }

  private boolean readReplies(long now) {
    boolean any = down.deliver(edge == null ? client.in : edge.fromAppliance, random);
    if (edge != null) {
      edge.advance(now);
      any |= edge.toClient.deliver(client.in, random);
    }
    client.read();
    return any;
  }

  private boolean grant(long now) {
    connection = connection != null ? connection : pool.lend(needs);
    if (connection != null) {
      claims = false;
      machine.granted(connection.server, now);
    }
    return connection != null;
  }

  /** The signal strikes only a server that has work. The sender hears of it later. */
  private boolean carryCancel() {
    if (!cancelSent) {
      cancelSent = true;
      connection.model.nextFailure = connection.model.in.size() > 0 ? PgError.CANCELED : null;
    } else {
      cancels = false;
      machine.cancelSettled(random.nextInt(8) > 0);
    }
    return true;
  }

  private boolean answerSubscription() {
    subscribing.remove();
    machine.subscribed(random.nextInt(8) > 0);
    return true;
  }

  void notifyChannels() {
    ByteBuf body = Unpooled.buffer().writeInt(1);
    Wire.writeText(body, "news");
    Wire.writeText(body, "");
    for (String channel : channels) {
      machine.notified(
          new Notifications(
              List.of(new Notification(channel, ByteBufUtil.getBytes(body))),
              List.of(new SharedCharge(pool.budget, 100))));
    }
  }

  @Override
  public void count(Count what) {}

  @Override
  public void announced(Sql sql) {}

  @Override
  public void started(Sql sql, int ahead, long now) {}

  @Override
  public void finished(long nanos, String errorCode, boolean last, long now) {}

  @Override
  public void refused(String errorCode) {}

  @Override
  public void answered(Sql sql, long now) {}

  @Override
  public void transactionEnded(long nanos) {}

  @Override
  public void roundTrip(RequestKind kind, boolean saved) {}

  @Override
  public void hits(Sql sql, int count, long now) {}

  @Override
  public void resumed(Sql sql, int ahead, long now) {}
}
