package dev.pgquiver.edge.dial;

import dev.pgquiver.core.earlyreply.Epoch;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.readcache.NewsChannel;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.HostPort;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** One client's way to an appliance: a QUIC stream, or a TCP connection in its stead. */
public final class ApplianceStream {
  final HostPort server;
  final InetSocketAddress address;
  private final Duplex channel;
  private final @Nullable ApplianceConnection connection;
  private final NewsChannel news;
  private final byte @Nullable [] ticket;

  ApplianceStream(
      HostPort server,
      InetSocketAddress address,
      Duplex channel,
      @Nullable ApplianceConnection connection,
      NewsChannel news,
      byte @Nullable [] ticket) {
    this.news = news;
    this.server = server;
    this.address = address;
    this.channel = channel;
    this.connection = connection;
    this.ticket = ticket;
  }

  public Duplex channel() {
    return channel;
  }

  /** Over TCP there is no control stream, and so never a lease or any news. */
  public Epoch epoch() {
    if (connection != null) {
      return connection.epoch;
    }
    Epoch deaf = new Epoch();
    deaf.close();
    return deaf;
  }

  public NewsChannel news() {
    return news;
  }

  public boolean isOverTcp() {
    return connection == null;
  }

  /** Set if the stream was opened in early data, where a login must spend it. */
  public byte @Nullable [] ticket() {
    return ticket;
  }

  /** Runs the action on the stream's loop once its handshake has succeeded, which may be never. */
  public void afterHandshake(Runnable action) {
    if (connection == null) {
      action.run();
    } else {
      connection.afterHandshake(action);
    }
  }

  /** What to tell a client whose stream has ended under it. */
  public PgError lossError() {
    String refusal = connection == null ? null : connection.refusal();
    return refusal != null
        ? PgError.fatal(PgError.CANNOT_CONNECT, refusal)
        : PgError.fatal(
            PgError.CONNECTION_FAILURE,
            "the connection to the pgquiver appliance at "
                + server.describe(address)
                + " was lost; reconnect, and check whether the last transaction committed");
  }
}
