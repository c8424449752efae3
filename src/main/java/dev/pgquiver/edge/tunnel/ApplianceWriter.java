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

  private static final int MAX_COPIED_BYTES = 256 * 1024;

  private @Nullable Outlet stream;

  /**
   * What a new stream gets after its login: a moved session's state, and a copy of what followed.
   */
  private @Nullable ByteArrayOutputStream backlog;

  private boolean early;

  /** Whether the backlog is kept up, so that the login could be tried on another appliance. */
  private boolean repeatable;

  /**
   * Call it after the login, which goes to the stream directly because it is made anew for each.
   */
  void attach(Outlet opened, boolean inEarlyData, boolean keepsCopy) {
    repeatable = keepsCopy;
    stream = opened;
    early = inEarlyData;
    if (backlog != null) {
      opened.buffer().writeBytes(backlog.toByteArray());
    }
    if (!early && !repeatable) {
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
      backlog = repeatable ? backlog : null;
    }
  }

  boolean isRepeatable() {
    return repeatable;
  }

  /** All that has been written since the login. */
  byte[] copy() {
    return backlog == null ? new byte[0] : backlog.toByteArray();
  }

  void dropCopy() {
    repeatable = false;
    backlog = null;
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
    keepCopy(out, start, out.writerIndex() - start);
  }

  @Override
  public void forward(ByteBuf source, int from, int length) {
    keepCopy(source, from, length);
    requireNonNull(stream).forward(source, from, length);
  }

  private void keepCopy(ByteBuf source, int from, int length) {
    if (repeatable && !early && weight() + length > MAX_COPIED_BYTES) {
      dropCopy();
    }
    if (early || repeatable) {
      keepForNextStream(ByteBufUtil.getBytes(source, from, length));
    }
  }
}
