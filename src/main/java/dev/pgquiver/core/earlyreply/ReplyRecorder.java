package dev.pgquiver.core.earlyreply;

import io.netty.buffer.ByteBuf;

/** Watches the reply to a batch that could have been answered, had that reply been seen before. */
public sealed interface ReplyRecorder extends ReplyPlan
    permits SettingRecorder, DescriptionRecorder {
  /** No longer message need be shown to it. */
  int MAX_MESSAGE = 16 * 1024;

  /** Takes each message of the reply. */
  void observe(char type, ByteBuf body);

  /** The reply is complete, and the session is as the batch left it. */
  void finish(SessionView session, long now);
}
