package dev.pgquiver.core.session.simulation;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.buffer.UnpooledByteBufAllocator;
import java.util.Random;

/** One direction of a connection, which delivers in pieces of any size. */
final class Pipe implements Outlet {
  private static final int ROOM = 200;

  /** The models leave their buffers to the garbage collector. */
  private static final ByteBufAllocator UNTRACKED = new UnpooledByteBufAllocator(false, true);

  private final ByteBuf bytes = Unpooled.buffer();

  @Override
  public ByteBuf buffer() {
    return bytes;
  }

  @Override
  public void forward(ByteBuf source, int from, int length) {
    bytes.writeBytes(source, from, length);
  }

  @Override
  public boolean isWritable() {
    return bytes.readableBytes() < ROOM;
  }

  static ByteBuf copyOf(byte[] data) {
    return UNTRACKED.heapBuffer(data.length).writeBytes(data);
  }

  boolean isEmpty() {
    return !bytes.isReadable();
  }

  /** Returns whether there was anything to deliver. */
  boolean deliver(Inbox to, Random random) {
    int all = bytes.readableBytes();
    if (all > 0) {
      to.add(copyOf(Wire.readBytes(bytes, random.nextInt(3) == 0 ? 1 + random.nextInt(all) : all)));
      bytes.discardReadBytes();
    }
    return all > 0;
  }
}
