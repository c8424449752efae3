package dev.pgquiver.transport.tcp;

import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.FastThreadLocal;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * Sends what one turn of a loop has written to sockets, once that turn's reads are dealt with. Each
 * send wakes a process that may take the core, and a loop that is interrupted after every message
 * finds its caches cold. Servers go first, since they are what clients wait for.
 */
final class Flushes {
  interface Socket {
    Channel channel();

    void sendQueued();
  }

  private static final FastThreadLocal<@Nullable Flushes> OF_THREAD = new FastThreadLocal<>();

  private final EventLoop loop;
  private final Queue<Socket> toServers = new ArrayDeque<>();
  private final Queue<Socket> toClients = new ArrayDeque<>();
  private final Runnable sendLast;
  private boolean scheduled;

  private Flushes(EventLoop loop) {
    this.loop = loop;
    Runnable send = this::send;
    // Queued twice, it comes after the tasks that the reads have queued, such as a lending.
    this.sendLast = () -> loop.execute(send);
  }

  /** Call it on that loop. */
  static Flushes of(EventLoop loop) {
    Flushes flushes = OF_THREAD.get();
    if (flushes == null || flushes.loop != loop) {
      flushes = new Flushes(loop);
      OF_THREAD.set(flushes);
    }
    return flushes;
  }

  void add(Socket socket) {
    queueOf(socket).add(socket);
    if (!scheduled) {
      scheduled = true;
      loop.execute(sendLast);
    }
  }

  void remove(Socket socket) {
    queueOf(socket).remove(socket);
  }

  private Queue<Socket> queueOf(Socket socket) {
    boolean accepted = socket.channel().parent() != null;
    return accepted ? toClients : toServers;
  }

  private void send() {
    scheduled = false;
    while (!toServers.isEmpty() || !toClients.isEmpty()) {
      (toServers.isEmpty() ? toClients : toServers).remove().sendQueued();
    }
  }
}
