package dev.pgquiver.core.protocol;

import io.netty.buffer.ByteBuf;

/** Where the bytes for a peer go. It says nothing of how or when they leave. */
public interface Outlet extends Inbox.Sink {
  /** Where to append a message of our own. Use it before the next call to this outlet. */
  ByteBuf buffer();

  /** Whether the peer has room for more. What is written regardless is kept. */
  boolean isWritable();
}
