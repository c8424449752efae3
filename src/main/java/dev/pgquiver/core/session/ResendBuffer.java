package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Inbox;
import io.netty.buffer.ByteBuf;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The client's messages that share a write with a replay. If the replay fails the server skips
 * them, and they can go to another.
 */
final class ResendBuffer {
  private static final int MAX_BYTES = 16 * 1024;

  /** The BEGIN that was answered before them, if any. */
  final @Nullable HeldBegin begin;

  private byte[] messages = {};
  private int length;
  private boolean closed;

  ResendBuffer(@Nullable HeldBegin begin) {
    this.begin = begin;
  }

  /**
   * No more messages may be sent with the replay, since its failure would not make PostgreSQL skip
   * them.
   */
  void close() {
    closed = true;
  }

  /** Whether the message at hand may be sent before the replay is confirmed. */
  boolean takes(Inbox in) {
    return !closed && in.length() <= MAX_BYTES - length && in.has(MAX_BYTES);
  }

  /** Keeps what has been read since this index. */
  void add(ByteBuf bytes, int from) {
    int added = bytes.readerIndex() - from;
    if (length + added > messages.length) {
      messages = Arrays.copyOf(messages, 2 * (length + added) + 64);
    }
    bytes.getBytes(from, messages, length, added);
    closed |= added > 0 && ClientMessages.endsBatch((char) messages[length]);
    length += added;
  }

  boolean isEmpty() {
    return length == 0;
  }

  byte[] messages() {
    return Arrays.copyOf(messages, length);
  }
}
