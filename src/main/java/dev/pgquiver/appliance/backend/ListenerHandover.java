package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.sql.Quoting;
import dev.pgquiver.core.state.Notification;
import io.netty.util.concurrent.Future;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * Moves listening from one connection to another, with no notification lost, doubled or reordered.
 *
 * <p>PostgreSQL gives all listeners of a database the same sequence. So while both listen, a marker
 * is sent: what precedes it is taken from the old connection, and what follows from the new. If the
 * old one never hears the marker, the two may be on different databases, where something may have
 * been missed.
 */
final class ListenerHandover {
  private static final long LIMIT_SECONDS = 5;
  private static final long MAX_HELD_BYTES = 32 << 20;

  private final ServerConnection from;
  private final ServerConnection to;
  private final Consumer<Notification> deliver;
  private final String marker = "pgquiver_" + Crypto.token(12);
  private final List<Notification> oldAfterMarker = new ArrayList<>();
  private final List<Notification> newAfterMarker = new ArrayList<>();
  private boolean oldHeardMarker;
  private boolean newHeardMarker;
  private long heldBytes;
  private ServerConnection awaited;

  ListenerHandover(ServerConnection from, ServerConnection to, Consumer<Notification> deliver) {
    this.from = from;
    this.to = to;
    this.deliver = deliver;
    this.awaited = to;
  }

  /**
   * Gives the connection that listens from now on, which is the old one if the new one failed. The
   * caller must take over the notifications of both at once.
   */
  CompletableFuture<ServerConnection> start(String listenToAll) {
    assert from.channel.eventLoop().inEventLoop() && to.channel.eventLoop().inEventLoop();
    from.onNotification(body -> heardOnOld(Notification.read(body)));
    to.onNotification(body -> heardOnNew(Notification.read(body)));
    Future<?> limit = to.channel.eventLoop().schedule(this::giveUp, LIMIT_SECONDS, SECONDS);
    String name = Quoting.identifier(marker);
    return ask(to, "LISTEN " + name + ";" + listenToAll)
        .thenCompose(rows -> ask(from, "LISTEN " + name))
        .thenCompose(rows -> ask(to, "NOTIFY " + name))
        // A server sends the notifications that it has been told of before it answers.
        .thenCompose(rows -> ask(from, "SELECT"))
        .handle(
            (rows, failure) -> {
              limit.cancel(false);
              return finish(failure == null);
            });
  }

  /** Whether the new connection is known to go on exactly where the old one left off. */
  boolean isSeamless() {
    return oldHeardMarker;
  }

  private CompletableFuture<List<List<String>>> ask(ServerConnection server, String query) {
    awaited = server;
    return server.ask(query);
  }

  private void giveUp() {
    awaited.close();
  }

  private void heardOnOld(Notification notification) {
    if (notification.channel().equals(marker)) {
      oldHeardMarker = true;
    } else if (oldHeardMarker) {
      hold(oldAfterMarker, notification);
    } else {
      deliver.accept(notification);
    }
  }

  private void heardOnNew(Notification notification) {
    if (notification.channel().equals(marker)) {
      newHeardMarker = true;
    } else if (newHeardMarker) {
      hold(newAfterMarker, notification);
    }
  }

  private void hold(List<Notification> held, Notification notification) {
    held.add(notification);
    heldBytes += notification.weight();
    if (heldBytes > MAX_HELD_BYTES) {
      giveUp();
    }
  }

  private ServerConnection finish(boolean completed) {
    if (!to.channel.isActive() || (!completed && awaited == to)) {
      oldAfterMarker.forEach(deliver);
      return from;
    }
    if (!completed) {
      from.close();
    }
    if (oldHeardMarker) {
      newAfterMarker.forEach(deliver);
    }
    to.run(List.of("UNLISTEN " + Quoting.identifier(marker)), answer -> {});
    return to;
  }
}
