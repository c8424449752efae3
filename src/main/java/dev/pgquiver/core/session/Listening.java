package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Quoting;
import dev.pgquiver.core.state.Notification;
import dev.pgquiver.core.state.Notifications;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.SessionState;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A session's channels, and the notifications that wait for its transaction to end. */
final class Listening {
  /** UNLISTEN is followed by a LISTEN to such a channel, which shows whether it was committed. */
  private static final String UNLISTEN_MARK = "pgquiver unlisten ";

  private static final int MAX_PENDING_BYTES = 8 << 20;

  /** An idle session gets so much in one turn, so that a burst for many holds up no other. */
  private static final int TURN_BYTES = 16 * 1024;

  static final PgError LOST =
      PgError.fatal(
          PgError.CONNECTION_FAILURE,
          "the connection that listened for this session was lost; reconnect, LISTEN again, and"
              + " look for what was missed");

  private final SessionState session;
  private final Queue<Command> commands;
  private @Nullable Queue<Notifications> pending;
  private CacheAccess cache = CacheAccess.NONE;
  private int pendingBytes;
  private volatile int fairShare;

  /** How many notifications of the first batch have been delivered. */
  private int delivered;

  private boolean awaitsTurn;

  /** The new channels of each Subscribe that has yet to be answered, oldest first. */
  private @Nullable Queue<Set<String>> unconfirmed;

  private @Nullable ListenOverlap overlap;

  Listening(SessionState session, Queue<Command> commands) {
    this.session = session;
    this.commands = commands;
  }

  /** A notification tells of a commit, which no cached read may then be older than. */
  void markWith(CacheAccess access) {
    cache = access;
  }

  /** The shared listener speaks UTF-8, and does not convert. */
  static boolean canShare(BorrowedServer server) {
    String encoding = server.state().reported().values().getOrDefault("client_encoding", "UTF8");
    return server.shard() == 0 && (encoding.equals("UTF8") || encoding.equals("SQL_ASCII"));
  }

  /** Asks the shared listener for these too. */
  void add(Set<String> channels) {
    Set<String> added = new HashSet<>(channels);
    added.removeAll(session.channels());
    Set<String> all = new HashSet<>(session.channels());
    all.addAll(added);
    session.setChannels(all);
    commands.add(new Command.Subscribe(Set.copyOf(added)));
    if (unconfirmed == null) {
      unconfirmed = new ArrayDeque<>(1);
    }
    unconfirmed.add(added);
    if (!added.isEmpty()) {
      overlap = overlap == null ? new ListenOverlap() : overlap;
      overlap.open(added);
    }
  }

  /** The oldest Subscribe has been answered. Returns whether it was the last. */
  boolean confirm(boolean served) {
    Set<String> added = requireNonNull(unconfirmed).remove();
    if (!served) {
      added.retainAll(session.channels());
      remove(added);
    }
    if (overlap != null) {
      overlap.noteAnswer(pending == null ? 0 : pending.size());
      forgetOverlapIfOver();
    }
    return unconfirmed.isEmpty();
  }

  /**
   * The borrowed server has handed its channels over. Returns whether the shared listener must
   * catch up before the session goes on.
   */
  boolean endOverlap() {
    boolean catchesUp = overlap != null && overlap.stopServer();
    forgetOverlapIfOver();
    return catchesUp;
  }

  private void forgetOverlapIfOver() {
    if (overlap != null && overlap.isOver()) {
      overlap = null;
    }
  }

  void remove(Set<String> channels) {
    if (channels.isEmpty()) {
      return;
    }
    commands.add(new Command.Unsubscribe(Set.copyOf(channels)));
    Set<String> rest = new HashSet<>(session.channels());
    rest.removeAll(channels);
    session.setChannels(rest);
  }

  /** The statement that must follow an UNLISTEN, if the shared listener is concerned. */
  List<String> afterUnlisten(String channel, PendingEffects effects) {
    boolean concerned =
        channel.isEmpty() ? !session.channels().isEmpty() : session.channels().contains(channel);
    return concerned
        ? List.of("LISTEN " + Quoting.identifier(UNLISTEN_MARK + effects.noteUnlisten(channel)))
        : List.of();
  }

  /**
   * Carries out each UNLISTEN that was committed, and takes its mark out of the server's channels.
   */
  void unlisten(List<String> unlistened, Set<String> onServer) {
    for (int place = 0; place < unlistened.size(); place++) {
      String channel = unlistened.get(place);
      if (onServer.remove(UNLISTEN_MARK + place)) {
        remove(channel.isEmpty() ? session.channels() : Set.of(channel));
      }
    }
  }

  void notified(Notifications notifications) {
    if (pending == null) {
      pending = new ArrayDeque<>();
    }
    pending.add(notifications);
    pendingBytes += notifications.weight();
    fairShare += notifications.fairShare();
    requireRoom();
  }

  private void requireRoom() {
    if (pendingBytes + (overlap == null ? 0 : overlap.weight()) > MAX_PENDING_BYTES) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "over "
              + (MAX_PENDING_BYTES >> 20)
              + " MB of notifications are waiting for this session; read them, and keep"
              + " transactions short");
    }
  }

  /** Call it between transactions only, which is when PostgreSQL delivers. */
  void deliverAll(Outlet client) {
    if (client.isWritable()) {
      deliverBeforeReady(client);
    }
  }

  /** A transaction's own notifications come before its ReadyForQuery, even to a slow client. */
  void deliverBeforeReady(Outlet client) {
    deliver(client, Integer.MAX_VALUE);
  }

  /** The same for a session that waits for nothing. It asks for another turn if some are left. */
  void deliverSome(Outlet client) {
    if (!awaitsTurn && client.isWritable()) {
      deliver(client, TURN_BYTES);
    }
  }

  /** The shared listener's answer may come behind a burst, which this session must keep taking. */
  void deliverWhileSubscribing(Outlet client) {
    if (unconfirmed != null && !unconfirmed.isEmpty()) {
      deliverSome(client);
    }
  }

  void noteTurn() {
    awaitsTurn = false;
  }

  private void deliver(Outlet client, int maxBytes) {
    if (pending == null) {
      return;
    }
    pending.element().noteDelivery();
    cache.mark(client, false);
    for (int written = 0; written < maxBytes && !pending.isEmpty(); ) {
      List<Notification> first = pending.element().all();
      Notification next = first.get(delivered);
      if (overlap != null && overlap.holdsBack(next.channel())) {
        return;
      }
      delivered++;
      written += next.body().length;
      if (session.channels().contains(next.channel())
          && (overlap == null || !overlap.takeCopy(next.body()))) {
        Wire.message(client.buffer(), 'A', next.body());
      }
      if (delivered == first.size()) {
        drop(pending.remove());
      }
    }
    if (pending.isEmpty()) {
      pending = null;
    } else {
      awaitsTurn = true;
      commands.add(new Command.Wake(0));
    }
  }

  private void drop(Notifications done) {
    delivered = 0;
    pendingBytes -= done.weight();
    fairShare -= done.fairShare();
    done.release();
    if (overlap != null) {
      overlap.noteBatchDelivered();
      forgetOverlapIfOver();
    }
  }

  /** The weight of what waits, all of it shared. */
  int weight() {
    return pendingBytes;
  }

  /** Any thread may ask. */
  int fairShare() {
    return fairShare;
  }

  /** The session has ended. */
  void close() {
    remove(session.channels());
    while (pending != null && !pending.isEmpty()) {
      drop(pending.remove());
    }
  }

  /** A notification on the borrowed server, which listens until the shared listener does. */
  void fromServer(ByteBuf body, int serverPid, Outlet client) {
    ByteBuf fields = body.duplicate();
    Wire.readInt(fields);
    String channel = Wire.readText(fields);
    byte[] bytes = ByteBufUtil.getBytes(body);
    if (session.channels().contains(channel)) {
      if (overlap == null || !overlap.takesFromServer(channel)) {
        return;
      }
      overlap.noteHeard(bytes);
      requireRoom();
    }
    cache.mark(client, false);
    ByteBuffer copy = ByteBuffer.wrap(bytes);
    Wire.message(
        client.buffer(),
        'A',
        (copy.getInt(0) == serverPid ? copy.putInt(0, session.pid()) : copy).array());
  }
}
