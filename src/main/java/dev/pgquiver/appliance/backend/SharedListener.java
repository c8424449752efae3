package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.Quoting;
import dev.pgquiver.core.state.Notification;
import dev.pgquiver.core.state.Notifications;
import io.netty.buffer.ByteBuf;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Listens on the primary for all of a pool's sessions, so that none has to hold a server for it. A
 * subscriber gets every notification, or is interrupted. Any thread may subscribe and unsubscribe;
 * the rest is confined to the monitor loop.
 */
public final class SharedListener {
  private static final long RETRY_NANOS = SECONDS.toNanos(1);

  /** How long a former primary is listened to while its successor is not ready. */
  private static final long SUCCESSOR_LIMIT_NANOS = SECONDS.toNanos(5);

  /** Called on the monitor loop. */
  public interface Subscriber {
    void notified(Notifications notifications);

    /** Notifications may have been missed. Its subscriptions are over. */
    void interrupted();
  }

  /** The server's budget has no room for another pool's listener, nor for a pin in its place. */
  public static final class NoRoom extends RuntimeException {
    private static final long serialVersionUID = 1;

    NoRoom(PgException cause) {
      super(cause);
    }
  }

  private record Request(Subscriber subscriber, List<String> names, CompletableFuture<Void> done) {}

  private record Source(MonitorConnection monitor, ServerConnection server) {}

  private final Backends backends;
  private final EventLoop loop;
  private final Broadcast broadcast;
  private final BackPressure<Subscriber> pressure;

  /** Each channel's subscribers, and whether the server has confirmed each. */
  private final Map<String, Map<Subscriber, Boolean>> channels = new HashMap<>();

  private final Queue<Request> unsent = new ArrayDeque<>();

  /** The sessions behind the server processes that are notifying now. */
  private final Map<Integer, Integer> senders = new ConcurrentHashMap<>();

  /** The unanswered requests of sessions that have notified, and do not listen themselves. */
  private final Set<CompletableFuture<Void>> waitingSenders = new HashSet<>();

  /** How many of those went on without an answer. Their processes may serve other sessions now. */
  private int releasedSenders;

  private volatile boolean subscribed;
  private volatile @Nullable Source source;

  /** The budget that counts it among its listeners. */
  private @Nullable ServerBudget countedIn;

  private boolean moving;
  private boolean pollDue;
  private long retryAt = System.nanoTime();
  private long lastInService;

  public SharedListener(Backends backends, EventLoop loop, MemoryBudget budget) {
    this.broadcast = new Broadcast(budget);
    this.backends = backends;
    this.loop = loop;
    this.pressure = new BackPressure<>(budget);
  }

  /**
   * Completes on the monitor loop, when the subscriptions are in force and all earlier
   * notifications are delivered. If it fails, the new ones were not made.
   */
  public CompletableFuture<?> subscribe(Subscriber subscriber, Collection<String> names) {
    Request request = new Request(subscriber, List.copyOf(names), new CompletableFuture<>());

    loop.execute(
        () -> {
          for (String name : request.names) {
            channels.computeIfAbsent(name, key -> new HashMap<>()).putIfAbsent(subscriber, false);
          }
          subscribed = !channels.isEmpty();
          unsent.add(request);
          advance();
        });
    return request.done;
  }

  public boolean hasSubscribers() {
    return subscribed;
  }

  /** Whether it has a connection that it must keep. */
  public boolean isServing() {
    return subscribed && source != null;
  }

  /** Until {@link #forgetSender}, this process's notifications carry the session's pid. */
  public void noteSender(int serverPid, int sessionPid) {
    senders.put(serverPid, sessionPid);
  }

  public void forgetSender(int serverPid) {
    if (!senders.isEmpty()) {
      senders.remove(serverPid);
    }
  }

  /** Also undoes a subscription that is still on its way. */
  public void unsubscribe(Subscriber subscriber, Collection<String> names) {
    List<String> copy = List.copyOf(names);
    loop.execute(() -> subscribersOf(copy).forEach(subscribers -> subscribers.remove(subscriber)));
  }

  private Stream<Map<Subscriber, Boolean>> subscribersOf(List<String> names) {
    return names.stream().map(channels::get).filter(Objects::nonNull);
  }

  private void advance() {
    assert loop.inEventLoop();
    if (moving) {
      return;
    }
    MonitorConnection primary = backends.primaryMonitor();
    Source from = source;
    if (primary == null) {
      failUnsent(new IOException("there is no primary"));
    } else if (!countIn(primary.backend.server().budget())) {
      retryAt = System.nanoTime() + RETRY_NANOS;
      failUnsent(new NoRoom(primary.backend.server().budget().tooManyListeners()));
    } else if (from != null
        && (primary.isCurrent(from.server) || (from.monitor == primary && mustStay(from)))) {
      sendUnsent(from.server);
    } else if (primary.backend.isVacated()) {
      failUnsent(new IOException("the pool has left its database"));
    } else {
      moveTo(primary);
    }
  }

  /** A pool that has let go opens no connection, and a handover would wait behind a burst. */
  private boolean mustStay(Source from) {
    BackendDatabase backend = from.monitor.backend;
    return backend.isLetGo()
        || (pressure.isInBurst(System.nanoTime()) && !backend.wasRenewedSince(from.server));
  }

  /** Null gives its place up. Those who listen already are never turned away. */
  private boolean countIn(@Nullable ServerBudget budget) {
    if (budget == countedIn) {
      return true;
    }
    if (budget != null && !budget.addListener(countedIn != null)) {
      return false;
    }
    if (countedIn != null) {
      countedIn.removeListener();
    }
    countedIn = budget;
    return true;
  }

  private void sendUnsent(ServerConnection server) {
    while (!unsent.isEmpty()) {
      Request request = unsent.remove();
      boolean onlySends =
          request.names.isEmpty()
              && channels.values().stream().noneMatch(each -> each.containsKey(request.subscriber));
      if (onlySends) {
        waitingSenders.add(request.done);
      }
      server
          .ask(Quoting.forEach("LISTEN", request.names))
          .whenComplete(
              (rows, failure) -> {
                if (onlySends && !waitingSenders.remove(request.done)) {
                  releasedSenders--;
                }
                Source present = source;
                boolean listens = present != null && present.server == server;
                settle(
                    request, failure != null || listens ? failure : new PgException(server.lost()));
              });
      pace();
    }
  }

  private void failUnsent(Throwable failure) {
    while (!unsent.isEmpty()) {
      settle(unsent.remove(), failure);
    }
  }

  private void settle(Request request, @Nullable Throwable failure) {
    broadcast();
    if (failure == null) {
      subscribersOf(request.names).forEach(each -> each.replace(request.subscriber, true));
      request.done.complete(null);
    } else {
      subscribersOf(request.names).forEach(each -> each.remove(request.subscriber, false));
      request.done.completeExceptionally(failure);
    }
  }

  private void moveTo(MonitorConnection monitor) {
    moving = true;
    monitor
        .use(server -> takeOver(new Source(monitor, server)))
        .whenComplete(
            (server, failure) -> {
              moving = false;
              if (failure == null) {
                sendUnsent(server);
              } else {
                retryAt = System.nanoTime() + RETRY_NANOS;
                failUnsent(failure);
              }
            });
  }

  private CompletableFuture<ServerConnection> takeOver(Source next) {
    Source old = source;
    String listen = Quoting.forEach("LISTEN", channels.keySet());
    next.monitor.retain(next.server);
    if (old == null) {
      use(next);
      return next.server
          .ask(listen)
          .whenComplete(
              (rows, failure) -> {
                if (failure != null && source == next) {
                  leaveSource();
                }
              })
          .thenApply(rows -> next.server);
    }
    ListenerHandover handover = new ListenerHandover(old.server, next.server, this::deliver);
    return handover
        .start(listen)
        .thenApply(
            listening -> {
              if (listening == old.server) {
                leave(next);
                old.server.onNotification(this::read);
                throw new PgException(next.server.lost());
              }
              if (!handover.isSeamless()) {
                interruptAll();
              }
              leaveSource();
              use(next);
              return listening;
            });
  }

  private void use(Source next) {
    source = next;
    lastInService = System.nanoTime();
    next.server.onNotification(this::read);
    next.server.channel.closeFuture().addListener(closed -> lost(next));
  }

  private void leaveSource() {
    Source old = source;
    source = null;
    if (old != null) {
      leave(old);
    }
  }

  private static void leave(Source old) {
    old.server.onNotification(null);
    old.server.run(List.of("UNLISTEN *"), answer -> {});
    old.monitor.release(old.server);
  }

  private void read(ByteBuf body) {
    deliver(Notification.read(body));
  }

  private void deliver(Notification notification) {
    ByteBuffer body = ByteBuffer.wrap(notification.body().clone());
    if (releasedSenders == 0) {
      body.putInt(0, senders.getOrDefault(body.getInt(0), body.getInt(0)));
    }
    pressure.noteReceived(notification.weight(), System.nanoTime());
    if (broadcast.isEmpty()) {
      loop.execute(this::broadcast);
    }
    broadcast.add(new Notification(notification.channel(), body.array()));
    if (broadcast.isFull()) {
      broadcast();
    }
  }

  /**
   * Call it before a subscription is confirmed or dropped, so that each gets what came in its time.
   */
  private void broadcast() {
    long now = System.nanoTime();
    broadcast.send(
        channel ->
            channels.getOrDefault(channel, Map.of()).entrySet().stream()
                .filter(Map.Entry::getValue)
                .map(Map.Entry::getKey),
        (subscriber, notifications) ->
            subscriber.notified(pressure.count(subscriber, notifications, now)));
    pace();
  }

  /** Stops or resumes reading. Call it after each query too, since a query resumes it. */
  private void pace() {
    Source from = source;
    if (from == null) {
      return;
    }
    long now = System.nanoTime();
    boolean waits = pressure.mustWait(now);
    if (pressure.isInBurst(now) && from.monitor.isCurrent(from.server)) {
      // Health checks and logins would wait behind the burst, so they get another connection.
      from.monitor.close();
    }
    from.server.out.setReading(!waits);
    if (!waits) {
      return;
    }
    // A sender holds a server while it waits, which a slow listener must not cost the pool.
    releasedSenders += waitingSenders.size();
    waitingSenders.forEach(done -> done.complete(null));
    waitingSenders.clear();
    if (!pollDue) {
      pollDue = true;
      loop.schedule(this::poll, BackPressure.POLL_MS, MILLISECONDS);
    }
  }

  private void poll() {
    pollDue = false;
    pace();
  }

  /** A direct listener would lose its connection too, and so know to look for what it missed. */
  private void lost(Source closed) {
    if (closed != source) {
      return;
    }
    leaveSource();
    interruptAll();
  }

  private void interruptAll() {
    broadcast();
    Set<Subscriber> interrupted = new HashSet<>();
    for (Map<Subscriber, Boolean> subscribers : channels.values()) {
      subscribers.keySet().stream().filter(subscribers::get).forEach(interrupted::add);
      subscribers.values().removeIf(confirmed -> confirmed);
    }
    interrupted.forEach(Subscriber::interrupted);
  }

  public void tick(long now) {
    assert loop.inEventLoop();
    pressure.tick(now);
    if (moving || (source == null && countedIn == null && channels.isEmpty())) {
      return;
    }
    dropUnusedChannels();
    if (channels.isEmpty()) {
      countIn(null);
    }
    if (!channels.isEmpty() && now - retryAt >= 0) {
      advance();
    }
    Source old = source;
    if (old == null || moving) {
      return;
    }
    BackendDatabase backend = old.monitor.backend;
    MonitorConnection primary = backends.primaryMonitor();
    if (backend.isInService() && (primary == null || primary == old.monitor)) {
      lastInService = now;
    }
    if (backend.isDrained()
        || now - lastInService > SUCCESSOR_LIMIT_NANOS
        || (channels.isEmpty()
            && (!old.monitor.reserved
                || !old.monitor.isCurrent(old.server)
                || backend.server().budget().isCrowded()))) {
      lost(old);
    }
  }

  private void dropUnusedChannels() {
    List<String> unused =
        channels.entrySet().stream()
            .filter(channel -> channel.getValue().isEmpty())
            .map(Map.Entry::getKey)
            .toList();
    unused.forEach(channels::remove);
    subscribed = !channels.isEmpty();
    if (source != null && !unused.isEmpty()) {
      source.server.run(List.of(Quoting.forEach("UNLISTEN", unused)), answer -> {});
    }
  }

  /** Whether it holds no connection, and is not about to. */
  public boolean isIdle() {
    assert loop.inEventLoop();
    return source == null && countedIn == null && !moving;
  }
}
