package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.buffer.UnpooledByteBufAllocator;

/** One direction of a connection, whose bytes arrive when and in such pieces as a test says. */
final class MemoryPipe implements Outlet {
  /** Its buffers are left to the garbage collector, and so are not reported as leaks. */
  private static final ByteBufAllocator COLLECTED =
      new UnpooledByteBufAllocator(false, true, false);

  final Inbox arrived = new Inbox();
  boolean writable = true;
  private final ByteBuf underWay = Unpooled.buffer();

  @Override
  public ByteBuf buffer() {
    return underWay;
  }

  @Override
  public boolean isWritable() {
    return writable;
  }

  @Override
  public void forward(ByteBuf source, int from, int length) {
    underWay.writeBytes(source, from, length);
  }

  int underWay() {
    return underWay.readableBytes();
  }

  void deliver(int atMost) {
    if (underWay.isReadable()) {
      int length = Math.min(atMost, underWay());
      arrived.add(COLLECTED.heapBuffer(length).writeBytes(underWay, length));
    }
  }

  boolean hasMessage() {
    return arrived.next() && arrived.isWhole(Wire.MAX_MESSAGE);
  }
}
