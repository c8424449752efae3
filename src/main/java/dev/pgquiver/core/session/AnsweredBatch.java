package dev.pgquiver.core.session;

import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.state.Reported;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import org.jspecify.annotations.Nullable;

/**
 * A batch that an edge has answered. It runs like any other, but its reply goes here, to be set
 * against the edge's.
 */
final class AnsweredBatch implements Outlet {
  private static final int MAX_REPLY = 64 * 1024;

  final RequestKind rule;
  final Inbox messages = new Inbox();

  /** What the client has been told with ParameterStatus, this batch included. */
  Reported told;

  /** The statuses of the ReadyForQuery that was given and of the real one; 0 for none. */
  char toldStatus;

  char status;

  private final ByteBuf expected;
  private final ByteBuf description;
  private final ByteBuf reply;
  private @Nullable PgError error;

  /** Takes a whole message, header and all, that lies in a buffer. */
  private interface Reader {
    void read(char type, int from, int length);
  }

  AnsweredBatch(ByteBuf body, Reported before) {
    int position = Wire.readByte(body);
    rule =
        position < RequestKind.values().length ? RequestKind.values()[position] : RequestKind.QUERY;
    ByteBuf batch = Unpooled.wrappedBuffer(Wire.readBlob(body));
    forEach(
        batch,
        (type, from, length) -> {
          if ("QPBDECSH".indexOf(type) < 0 || length - Wire.HEADER > Wire.MAX_SMALL_MESSAGE) {
            throw PgException.protocol("the edge answered a message that it cannot");
          }
        });
    messages.add(batch);
    told = before;
    expected = Unpooled.buffer(body.readableBytes());
    description = Unpooled.buffer(body.readableBytes());
    reply = Unpooled.buffer(body.readableBytes());
    forEach(body, (type, from, length) -> expect(type, body, from, length));
  }

  private static void forEach(ByteBuf all, Reader reader) {
    int end = all.writerIndex();
    for (int at = all.readerIndex(); at < end; ) {
      int length = end - at < Wire.HEADER ? 0 : 1 + all.getInt(at + 1);
      if (length < Wire.HEADER || length > end - at) {
        throw PgException.protocol("a message is shorter than its contents claim");
      }
      reader.read((char) all.getByte(at), at, length);
      at += length;
    }
  }

  private static ByteBuf bodyOf(ByteBuf all, int from, int length) {
    return all.slice(from + Wire.HEADER, length - Wire.HEADER);
  }

  private void expect(char type, ByteBuf all, int from, int length) {
    if (type == 'S') {
      ByteBuf body = bodyOf(all, from, length);
      told = told.with(Wire.readText(body), Wire.readText(body));
      return;
    }
    expected.writeBytes(all, from, length);
    if (type == 't' || type == 'T' || type == 'n') {
      description.writeBytes(all, from, length);
    } else if (type == 'Z') {
      toldStatus = (char) Wire.readByte(bodyOf(all, from, length));
    }
  }

  /** The messages with which the edge has described a statement; perhaps none. */
  byte[] description() {
    return ByteBufUtil.getBytes(description);
  }

  boolean isRead() {
    return messages.size() == 0;
  }

  /** Passes on what may come at any time. Returns what was wrong with the answer, if anything. */
  @Nullable PgError compare(Outlet client) {
    ByteBuf real = Unpooled.buffer(reply.readableBytes());
    forEach(
        reply,
        (type, from, length) -> {
          switch (type) {
            case 'A', 'N', EdgeProtocol.MARK -> client.buffer().writeBytes(reply, from, length);
            case 'E' -> error = error != null ? error : PgError.read(bodyOf(reply, from, length));
            case 'S' -> {}
            default -> {
              real.writeBytes(reply, from, length);
              status = type == 'Z' ? (char) reply.getByte(from + Wire.HEADER) : status;
            }
          }
        });
    return error != null || real.equals(expected)
        ? error
        : PgError.error("XX000", "the server gave another reply");
  }

  @Override
  public ByteBuf buffer() {
    if (reply.writerIndex() > MAX_REPLY) {
      throw PgException.protocol("the edge answered a statement that has a large reply");
    }
    return reply;
  }

  @Override
  public void forward(ByteBuf source, int from, int length) {
    buffer().writeBytes(source, from, length);
  }

  @Override
  public boolean isWritable() {
    return true;
  }
}
