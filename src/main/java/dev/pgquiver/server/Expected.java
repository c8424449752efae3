package dev.pgquiver.server;

import dev.pgquiver.protocol.PgError;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/** The reply that one message to a server will get, and what becomes of it. */
class Expected {
  /** The type of that message. */
  final char request;

  private final boolean swallowed;
  @Nullable Expected next;

  /**
   * A reply is swallowed if the pooler asked. An error still goes to the client, whose batch fails.
   */
  Expected(char request, boolean swallowed) {
    this.request = request;
    this.swallowed = swallowed;
  }

  boolean isSwallowed() {
    return swallowed;
  }

  /** Whether {@link #observe} wants messages of this type. */
  boolean watches(char type) {
    return false;
  }

  void observe(char type, ByteBuf body) {}

  /** Returns true if it has dealt with an error itself, so that the client must not get it. */
  boolean intercept(PgError error, Outbox client) {
    return false;
  }

  void succeeded() {}

  /** Takes back what was assumed. Unless {@code failed}, the server skipped the message unread. */
  void undo(boolean failed) {}

  final boolean isEndedBy(char reply) {
    return switch (request) {
      case 'P' -> reply == '1';
      case 'B' -> reply == '2';
      case 'C' -> reply == '3';
      case 'D' -> reply == 'T' || reply == 'n';
      case 'E' -> reply == 'C' || reply == 'I' || reply == 's';
      default -> reply == 'Z';
    };
  }
}
