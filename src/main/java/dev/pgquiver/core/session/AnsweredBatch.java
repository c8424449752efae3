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
import java.util.function.BiConsumer;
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

  private final ByteBuf expected = Unpooled.buffer(32);
  private final ByteBuf description = Unpooled.buffer(0);
  private final ByteBuf reply = Unpooled.buffer(32);
  private @Nullable PgError error;

  AnsweredBatch(ByteBuf body, Reported before) {
    int position = Wire.readByte(body);
    rule =
        position < RequestKind.values().length ? RequestKind.values()[position] : RequestKind.QUERY;
    ByteBuf batch = Unpooled.wrappedBuffer(Wire.readBlob(body));
    forEach(
        batch.duplicate(),
        (type, message) -> {
          if ("QPBDECSH".indexOf(type) < 0 || message.readableBytes() > Wire.MAX_SMALL_MESSAGE) {
            throw PgException.protocol("the edge answered a message that it cannot");
          }
        });
    messages.add(batch);
    told = before;
    forEach(body, this::expect);
  }

  private static void forEach(ByteBuf all, BiConsumer<Character, ByteBuf> reader) {
    while (all.isReadable()) {
      char type = (char) all.readByte();
      reader.accept(type, Unpooled.wrappedBuffer(Wire.readBytes(all, Wire.readInt(all) - 4)));
    }
  }

  private void expect(char type, ByteBuf body) {
    if (type == 'S') {
      told = told.with(Wire.readText(body), Wire.readText(body));
      return;
    }
    Wire.message(expected, type, ByteBufUtil.getBytes(body));
    if (type == 't' || type == 'T' || type == 'n') {
      Wire.message(description, type, ByteBufUtil.getBytes(body));
    } else if (type == 'Z') {
      toldStatus = (char) Wire.readByte(body);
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
        (type, body) -> {
          switch (type) {
            case 'A', 'N', EdgeProtocol.MARK ->
                Wire.message(client.buffer(), type, ByteBufUtil.getBytes(body));
            case 'E' -> error = error != null ? error : PgError.read(body);
            case 'S' -> {}
            default -> {
              Wire.message(real, type, ByteBufUtil.getBytes(body));
              status = type == 'Z' ? (char) body.readByte() : status;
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
