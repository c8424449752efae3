package dev.pgquiver.core.readcache;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.HashSet;
import java.util.Set;

/**
 * Reads a logical replication stream in the format of pgoutput. Of each transaction it keeps only
 * the tables.
 */
public final class PgOutput {
  /** A kind and three positions or times come before each of pgoutput's messages. */
  private static final int PREFIX = 25;

  /** The longest start of a message that counts: a Commit's, up to where its record ends. */
  private static final int HEAD = PREFIX + 21;

  private static final int MAX_READ = 4 << 20;

  /** Hears what the stream says. */
  public interface Listener {
    void committed(int xid, Set<Integer> relations);

    /** All commits up to this place in the log have been told. */
    void reached(long lsn, boolean replyWanted);
  }

  private final Listener listener;
  private Set<Integer> relations = new HashSet<>();
  private int xid;

  public PgOutput(Listener listener) {
    this.listener = listener;
  }

  /** Consumes what has arrived. Throws a {@link PgException} when the stream has ended. */
  public void read(Inbox in) {
    while (in.next() && in.has(HEAD)) {
      char type = in.type();
      boolean truncates =
          type == 'd' && in.length() > PREFIX && in.bytes().getByte(in.bodyStart() + PREFIX) == 'T';
      if ((type == 'E' || truncates) && !in.isWhole(MAX_READ)) {
        return;
      }
      ByteBuf body = in.take();
      switch (type) {
        case 'd' -> readData(body);
        case 'W', 'N', 'S' -> {}
        case 'E' -> throw new PgException(PgError.read(body));
        default ->
            throw new PgException(
                PgError.CONNECTION_FAILURE, "the server has ended the replication");
      }
    }
  }

  private void readData(ByteBuf body) {
    if (Wire.readByte(body) == 'k') {
      long lsn = Wire.readLong(body);
      Wire.readLong(body);
      listener.reached(lsn, Wire.readByte(body) != 0);
      return;
    }
    Wire.readBytes(body, PREFIX - 1);
    switch (Wire.readByte(body)) {
      case 'B' -> {
        Wire.readBytes(body, 2 * Long.BYTES);
        xid = Wire.readInt(body);
      }
      case 'I', 'U', 'D' -> relations.add(Wire.readInt(body));
      case 'T' -> {
        int count = Wire.readInt(body);
        Wire.readByte(body);
        for (; count > 0; count--) {
          relations.add(Wire.readInt(body));
        }
      }
      case 'C' -> {
        if (!relations.isEmpty()) {
          listener.committed(xid, relations);
          relations = new HashSet<>();
        }
        Wire.readBytes(body, 1 + Long.BYTES);
        listener.reached(Wire.readLong(body), false);
      }
      default -> {}
    }
  }

  /**
   * Without {@code confirms}, the slot stays where it is, and no commit can wait for this reader.
   */
  public static void writeStatus(ByteBuf out, long lsn, boolean confirms, boolean replyWanted) {
    int start = Wire.begin(out, 'd');
    out.writeByte('r')
        .writeLong(lsn)
        .writeLong(confirms ? lsn : 0)
        .writeLong(0)
        .writeLong(0)
        .writeBoolean(replyWanted);
    Wire.end(out, start);
  }
}
