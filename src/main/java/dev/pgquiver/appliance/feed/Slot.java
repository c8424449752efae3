package dev.pgquiver.appliance.feed;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.readcache.PgOutput;
import java.io.IOException;
import java.util.Set;

/** The connection on which a temporary replication slot streams. Confined to the monitor loop. */
final class Slot implements ServerConnection.Borrower, PgOutput.Listener {
  /** Hears of the slot. */
  interface Owner {
    void committed(int xid, Set<Integer> relations);

    void advanced();

    void failed(Throwable cause);
  }

  private final ServerConnection connection;
  private final Owner owner;
  private final PgOutput stream = new PgOutput(this);
  private long lsn;

  /** Off until it is known that no commit would count this as a synchronous standby. */
  boolean confirms;

  Slot(ServerConnection connection, String name, String publication, Owner owner) {
    this.connection = connection;
    this.owner = owner;
    connection.lendTo(this);
    ClientMessages.query(connection.out.buffer(), FeedQueries.start(name, publication));
    connection.out.flush();
  }

  /** All commits up to this place in the log have been told. */
  long lsn() {
    return lsn;
  }

  /** With {@code asks}, the server says at once how far it has read. */
  void report(boolean asks) {
    if (connection.out.isWritable()) {
      PgOutput.writeStatus(connection.out.buffer(), lsn, confirms, asks);
      connection.out.flush();
    }
  }

  @Override
  public void serverSpoke() {
    try {
      stream.read(connection.in);
      owner.advanced();
    } catch (PgException ended) {
      connection.in.clear();
      owner.failed(ended);
    }
  }

  @Override
  public void committed(int xid, Set<Integer> relations) {
    owner.committed(xid, relations);
  }

  @Override
  public void reached(long place, boolean replyWanted) {
    lsn = Math.max(lsn, place);
    if (replyWanted) {
      report(false);
    }
  }

  @Override
  public void serverClosed() {
    owner.failed(new IOException("the replication connection was lost"));
  }

  @Override
  public void serverWritable() {}

  @Override
  public void tick(long now) {}
}
