package dev.pgquiver.edge.tunnel;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.io.ByteArrayOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * Where a session's messages go, whichever stream it has at the time. A message that is passed on
 * in pieces therefore follows the session to its next stream.
 */
final class ApplianceWriter implements Inbox.Sink {
  private static final int MAX_EARLY_BYTES = 16 * 1024;

  private @Nullable Outlet stream;

  /** What a new stream gets after its login: a moved session's state, or a copy of early data. */
  private @Nullable ByteArrayOutputStream backlog;

  private boolean early;

  /**
   * Call it after the login, which goes to the stream directly because it is made anew for each.
   */
  void attach(Outlet opened, boolean inEarlyData) {
    stream = opened;
    early = inEarlyData;
    if (backlog != null) {
      opened.buffer().writeBytes(backlog.toByteArray());
    }
    if (!early) {
      backlog = null;
    }
  }

  void detach() {
    stream = null;
  }

  /** Whether the handshake may yet fail, so that all that was written would have to go again. */
  boolean isEarly() {
    return early;
  }

  void endEarlyData() {
    if (early) {
      early = false;
      backlog = null;
    }
  }

  void keepForNextStream(byte[] bytes) {
    if (backlog == null) {
      backlog = new ByteArrayOutputStream();
    }
    backlog.writeBytes(bytes);
  }

  /** About how many bytes it keeps in memory. */
  int weight() {
    return backlog == null ? 0 : backlog.size();
  }

  boolean isWritable() {
    return stream != null && stream.isWritable();
  }

  /** Whether a message with a body of this length may be started now. */
  boolean hasRoomFor(int length) {
    return !early || length <= MAX_EARLY_BYTES - (backlog == null ? 0 : backlog.size());
  }

  void message(char type, byte[] body) {
    ByteBuf out = requireNonNull(stream).buffer();
    int start = out.writerIndex();
    Wire.message(out, type, body);
    copyIfEarly(out, start, out.writerIndex() - start);
  }

  @Override
  public void forward(ByteBuf source, int from, int length) {
    copyIfEarly(source, from, length);
    requireNonNull(stream).forward(source, from, length);
  }

  private void copyIfEarly(ByteBuf source, int from, int length) {
    if (early) {
      keepForNextStream(ByteBufUtil.getBytes(source, from, length));
    }
  }
}
