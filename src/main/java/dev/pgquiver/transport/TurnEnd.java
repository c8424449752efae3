package dev.pgquiver.transport;

import io.netty.channel.Channel;
import io.netty.util.concurrent.FastThreadLocal;
import java.util.ArrayList;
import java.util.List;

/**
 * Puts a loop's flushes off until it has read all that was ready. Each send wakes a process that
 * may take the core, and reading between sends would then always start with cold caches.
 */
final class TurnEnd implements Runnable {
  private static final FastThreadLocal<TurnEnd> OF_THREAD =
      new FastThreadLocal<>() {
        @Override
        protected TurnEnd initialValue() {
          return new TurnEnd();
        }
      };

  private final List<Channel> unflushed = new ArrayList<>();

  private TurnEnd() {}

  /** Call it on the channel's loop. */
  static void flush(Channel channel) {
    TurnEnd turn = OF_THREAD.get();
    if (turn.unflushed.isEmpty()) {
      channel.eventLoop().execute(turn);
    }
    turn.unflushed.add(channel);
  }

  @Override
  public void run() {
    // A flush can make a channel writable, and its session may then add to the list.
    for (int i = 0; i < unflushed.size(); i++) {
      unflushed.get(i).flush();
    }
    unflushed.clear();
  }
}
