package dev.pgquiver.appliance.frontend;

import static java.util.Objects.requireNonNullElseGet;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import io.netty.channel.EventLoop;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The open sessions, by id and by the pid that their clients were told. Any thread may use it. */
public final class SessionTable {
  /** So many are reviewed each millisecond, so that a review holds up no loop's traffic. */
  private static final int REVIEW_BATCH = 500;

  public final AtomicLong lastId = new AtomicLong();

  private final Threads threads;
  private final Map<Long, SessionActivity> byId = new ConcurrentHashMap<>();
  private final Map<Integer, SessionActivity> byPid = new ConcurrentHashMap<>();

  SessionTable(Threads threads) {
    this.threads = threads;
  }

  public Collection<SessionActivity> all() {
    return Collections.unmodifiableCollection(byId.values());
  }

  public @Nullable SessionActivity withId(long id) {
    return byId.get(id);
  }

  @Nullable SessionActivity withPid(int pid) {
    return byPid.get(pid);
  }

  /** Gives a new session its id and its cancel key. It is listed once it is added. */
  SessionActivity create(
      ClientConnection client,
      Opening.Startup startup,
      @Nullable Pool pool,
      SessionActivity.Control control) {
    CancelKey key = requireNonNullElseGet(client.keyAtEdge, CancelKey::random);
    while (byPid.containsKey(key.pid())) {
      key = CancelKey.random();
    }
    return new SessionActivity(lastId.incrementAndGet(), key, client, startup, pool, control);
  }

  void add(SessionActivity session) {
    threads.budget().addSession(session.hasOwnTls());
    byId.put(session.id, session);
    byPid.putIfAbsent(session.key.pid(), session);
    if (session.client.link != null) {
      session.client.link.sessions++;
    }
    Pool pool = session.pool();
    if (pool != null && pool.config().log().connections()) {
      threads.journal().log("connected " + session.describe());
    }
    if (pool != null && session.usesPreviousPassword()) {
      pool.stats.previousPasswordLogins.increment();
      threads.journal().note(ClientEvents.previousPassword(session));
    }
  }

  /** {@code error} is what the pooler has ended the session with, if it has. */
  void remove(SessionActivity session, @Nullable PgError error) {
    if (byId.remove(session.id) == null) {
      return;
    }
    byPid.remove(session.key.pid(), session);
    threads.budget().removeSession(session.hasOwnTls());
    if (session.client.link != null) {
      session.client.link.sessions--;
    }
    Pool pool = session.pool();
    if (pool != null && error != null) {
      threads.journal().note(ClientEvents.ended(session, error));
    }
    if (pool != null && pool.config().log().disconnections()) {
      String code = error == null ? "" : " error=" + Event.quoted(error.code());
      threads.journal().log("disconnected " + session.describeWithTotals() + code);
    }
  }

  /** Has each chosen session check, on its own loop, whether it must end or move. */
  CompletableFuture<Void> review(Predicate<SessionActivity> chosen) {
    List<CompletableFuture<Void>> batches = new ArrayList<>();
    byId.values().stream()
        .filter(chosen)
        .collect(Collectors.groupingBy(session -> session.client.loop))
        .forEach((loop, sessions) -> review(threads.loops().get(loop), sessions, batches));
    return CompletableFuture.allOf(batches.toArray(CompletableFuture<?>[]::new));
  }

  private static void review(
      EventLoop loop, List<SessionActivity> sessions, List<CompletableFuture<Void>> batches) {
    for (int from = 0; from < sessions.size(); from += REVIEW_BATCH) {
      List<SessionActivity> batch =
          sessions.subList(from, Math.min(sessions.size(), from + REVIEW_BATCH));
      CompletableFuture<Void> done = new CompletableFuture<>();
      batches.add(done);
      loop.schedule(
              () -> batch.forEach(session -> session.control.review()),
              from / REVIEW_BATCH,
              MILLISECONDS)
          .addListener(ran -> done.complete(null));
    }
  }
}
