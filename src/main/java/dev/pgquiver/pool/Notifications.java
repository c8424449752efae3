package dev.pgquiver.pool;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Quoting;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Listens on the primary for all of a pool's sessions, so that none has to hold a server for it.
 * Its methods may be called from any thread; its state is confined to the first loop.
 */
public final class Notifications {
  /** Called on the first loop. */
  public interface Subscriber {
    /** Takes the body of a NotificationResponse. */
    void notified(String channel, byte[] body);

    /** The connection broke, so notifications may have been missed. */
    void interrupted();
  }

  private final Pool pool;
  private final EventLoop loop;
  private final Map<String, Set<Subscriber>> channels = new HashMap<>();
  private @Nullable ServerConnection listening;

  Notifications(Pool pool) {
    this.pool = pool;
    this.loop = pool.services.loops().get(0);
  }

  /** Completes when the subscriptions are in force and all earlier notifications are delivered. */
  public CompletableFuture<?> subscribe(Subscriber subscriber, Collection<String> names) {
    return CompletableFuture.supplyAsync(this::connection, loop)
        .thenCompose(Function.identity())
        .thenCompose(server -> server.ask(statements("LISTEN", names)))
        .thenRun(
            () ->
                names.forEach(
                    name ->
                        channels.computeIfAbsent(name, key -> new HashSet<>()).add(subscriber)));
  }

  public void unsubscribe(Subscriber subscriber, Collection<String> names) {
    loop.execute(
        () -> {
          for (String name : names) {
            Set<Subscriber> subscribers = channels.get(name);
            if (subscribers != null) {
              subscribers.remove(subscriber);
            }
          }
        });
  }

  private CompletableFuture<ServerConnection> connection() {
    Target primary = pool.primary(0);
    if (primary == null) {
      return CompletableFuture.failedFuture(new IOException("there is no primary"));
    }
    return primary
        .monitor
        .connection()
        .thenApply(
            server -> {
              if (server != listening) {
                if (listening != null) {
                  listening.onNotification(null);
                  listening.run(List.of("UNLISTEN *"), answer -> {});
                }
                listening = server;
                server.onNotification(this::deliver);
                server.run(List.of(statements("LISTEN", channels.keySet())), answer -> {});
                server.channel.closeFuture().addListener(closed -> lost(server));
              }
              return server;
            });
  }

  private void deliver(ByteBuf body) {
    byte[] bytes = ByteBufUtil.getBytes(body);
    Wire.readInt(body);
    String name = Wire.readText(body);
    channels.getOrDefault(name, Set.of()).forEach(subscriber -> subscriber.notified(name, bytes));
  }

  /** A direct listener would lose its connection too, and so know to look for what it missed. */
  private void lost(ServerConnection server) {
    if (server != listening) {
      return;
    }
    listening = null;
    if (pool.isPaused() || server.target.isStale(server)) {
      return;
    }
    channels.values().stream().flatMap(Set::stream).distinct().forEach(Subscriber::interrupted);
    channels.clear();
  }

  void tick() {
    ServerConnection server = listening;
    // While a subscription is on its way, its channel looks unused.
    if (server != null && !server.isBusy()) {
      List<String> unused =
          channels.keySet().stream()
              .filter(name -> requireNonNull(channels.get(name)).isEmpty())
              .toList();
      unused.forEach(channels::remove);
      if (!unused.isEmpty()) {
        server.run(List.of(statements("UNLISTEN", unused)), answer -> {});
      }
    }
    if (!channels.isEmpty()) {
      connection();
    }
  }

  public static String statements(String verb, Collection<String> names) {
    return names.stream().map(name -> verb + " " + Quoting.identifier(name)).collect(joining(";"));
  }
}
