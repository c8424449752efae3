package dev.pgquiver.server;

import dev.pgquiver.pool.backend.SharedListener;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A session's channels, and the notifications that wait for its transaction to end. */
final class Listening implements SharedListener.Subscriber {
  private static final int MAX_CHANNELS = 10_000;
  private static final int MAX_PENDING_BYTES = 8 << 20;

  private final Session session;
  private Set<String> channels = Set.of();
  private @Nullable Queue<Map.Entry<String, byte[]>> pending;
  private int pendingBytes;

  Listening(Session session) {
    this.session = session;
  }

  Set<String> channels() {
    return channels;
  }

  /** The shared listener speaks UTF-8, and does not convert. */
  boolean canShare() {
    Map<String, String> reported = session.carried.reported.values();
    return Set.of("UTF8", "SQL_ASCII").contains(reported.getOrDefault("client_encoding", "UTF8"));
  }

  /** Completes on the session's loop, with whether the added channels are now served. */
  CompletableFuture<Boolean> add(Set<String> added) {
    if (channels.size() + added.size() > MAX_CHANNELS) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "a session can listen on " + MAX_CHANNELS + " channels; UNLISTEN some");
    }
    Set<String> before = channels;
    channels =
        Stream.concat(before.stream(), added.stream()).collect(Collectors.toUnmodifiableSet());
    return session
        .pool
        .listener
        .subscribe(this, added)
        .handleAsync(
            (done, failure) -> {
              if (failure != null) {
                remove(added.stream().filter(name -> !before.contains(name)).toList());
              }
              // The session may have ended meanwhile.
              if (!channels.containsAll(added)) {
                session.pool.listener.unsubscribe(
                    this, added.stream().filter(name -> !channels.contains(name)).toList());
              }
              return failure == null;
            },
            session.client.channel.eventLoop());
  }

  void remove(Collection<String> names) {
    if (names.isEmpty()) {
      return;
    }
    session.pool.listener.unsubscribe(this, List.copyOf(names));
    channels =
        channels.stream()
            .filter(name -> !names.contains(name))
            .collect(Collectors.toUnmodifiableSet());
  }

  @Override
  public void notified(String channel, byte[] body) {
    session
        .client
        .channel
        .eventLoop()
        .execute(
            () -> {
              if (pending == null) {
                pending = new ArrayDeque<>();
              }
              pending.add(Map.entry(channel, body));
              pendingBytes += body.length + 64;
              if (pendingBytes > MAX_PENDING_BYTES) {
                session.end(
                    PgError.fatal(
                        PgError.LIMIT_EXCEEDED,
                        "over "
                            + (MAX_PENDING_BYTES >> 20)
                            + " MB of notifications are waiting for this session; read them, and"
                            + " keep transactions short"));
              } else {
                session.pump();
              }
            });
  }

  @Override
  public void interrupted() {
    session
        .client
        .channel
        .eventLoop()
        .execute(
            () ->
                session.end(
                    PgError.fatal(
                        PgError.CONNECTION_FAILURE,
                        "the connection that listened for this session was lost; reconnect, LISTEN"
                            + " again, and look for what was missed")));
  }

  /** Call it between transactions only, which is when PostgreSQL delivers. */
  void deliver() {
    if (pending == null || !session.client.channel.isWritable()) {
      return;
    }
    for (Map.Entry<String, byte[]> notification : pending) {
      if (channels.contains(notification.getKey())) {
        Wire.message(session.client.out.buffer(), 'A', notification.getValue());
      }
    }
    pending = null;
    pendingBytes = 0;
  }

  /** A notification on the borrowed server, which listens until its inspection is over. */
  void fromServer(ByteBuf body) {
    ByteBuf fields = body.duplicate();
    Wire.readInt(fields);
    if (!channels.contains(Wire.readText(fields))) {
      Wire.message(session.client.out.buffer(), 'A', ByteBufUtil.getBytes(body));
    }
  }
}
