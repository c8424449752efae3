package dev.pgquiver.admin.service;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.config.Spelling;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.server.Activity;
import io.netty.util.NetUtil;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** Finds sessions. It reads them from the caller's thread, so traffic does not notice. */
@Service
public class Sessions {
  private static final int TIMEOUT_SECONDS = 15;
  private static final Map<String, Function<Activity, Comparable<?>>> ORDERS =
      Map.of(
          "id",
          Activity::id,
          "pool",
          Activity::database,
          "user",
          Activity::user,
          "applicationName",
          Activity::applicationName,
          "transport",
          Activity::transport,
          "state",
          Activity::state,
          "stateMs",
          session -> -session.stateSince(),
          "queries",
          Activity::queries);

  /**
   * Absent fields match everything.
   *
   * @param search text in the user, application, address or query
   * @param sort a field's name, with a minus before it for descending order
   */
  public record Filter(
      @Nullable String pool,
      @Nullable String user,
      @Nullable String applicationName,
      @Nullable String state,
      @Nullable String transport,
      @Nullable Long connectionId,
      @Nullable Boolean pinned,
      @Nullable String search,
      @Nullable String sort) {}

  /** All that is known of one session. */
  public record Full(
      @JsonUnwrapped Activity.Summary summary, @JsonUnwrapped Activity.Details details) {}

  /** Sessions change while they are sorted, so each key is read once. */
  private record Keyed(Comparable<Object> key, Activity session) {}

  private final Engine engine;

  Sessions(Engine engine) {
    this.engine = engine;
  }

  @SuppressWarnings("unchecked") // All keys of one sort have one type.
  public Page<Activity.Summary> find(Filter filter, Page.Window window) {
    String sort = isGiven(filter.sort) ? requireNonNull(filter.sort) : "id";
    Function<Activity, Comparable<?>> key = ORDERS.get(sort.replaceFirst("^-", ""));
    if (key == null) {
      throw new InvalidConfig(
          "sort",
          "must be one of "
              + String.join(", ", new TreeSet<>(ORDERS.keySet()))
              + ", with a minus for descending order");
    }
    Comparator<Keyed> order = Comparator.comparing(Keyed::key);
    List<Keyed> found =
        engine.sessions().stream()
            .filter(matcher(filter))
            .map(session -> new Keyed((Comparable<Object>) key.apply(session), session))
            .sorted(
                (sort.startsWith("-") ? order.reversed() : order)
                    .thenComparingLong(keyed -> keyed.session.id()))
            .toList();
    return window.of(found).map(keyed -> keyed.session.summary());
  }

  private static Predicate<Activity> matcher(Filter filter) {
    Activity.State state;
    try {
      state =
          isGiven(filter.state)
              ? Spelling.read(Activity.State.class, requireNonNull(filter.state))
              : null;
    } catch (IllegalArgumentException wrong) {
      throw new InvalidConfig("state", String.valueOf(wrong.getMessage()));
    }
    String search = requireNonNullElse(filter.search, "").strip().toLowerCase(Locale.ROOT);
    return session ->
        fits(filter.pool, session.database())
            && fits(filter.user, session.user())
            && fits(filter.transport, session.transport())
            && fits(filter.applicationName, session.applicationName())
            && (state == null || session.state() == state)
            && (filter.connectionId == null || filter.connectionId.equals(session.connectionId()))
            && (filter.pinned == null || filter.pinned == session.isPinned())
            && (search.isEmpty()
                || (session.user()
                        + "\n"
                        + session.applicationName()
                        + "\n"
                        + NetUtil.toSocketAddressString(session.address())
                        + "\n"
                        + requireNonNullElse(session.query(), ""))
                    .toLowerCase(Locale.ROOT)
                    .contains(search));
  }

  private static boolean isGiven(@Nullable String value) {
    return value != null && !value.isEmpty();
  }

  private static boolean fits(@Nullable String wanted, String value) {
    return !isGiven(wanted) || value.equals(wanted);
  }

  public Full get(long id) {
    Activity session = engine.session(id);
    return new Full(session.summary(), await(session.details()));
  }

  public void cancel(long id) {
    await(engine.session(id).cancel());
  }

  public void end(long id) {
    await(engine.session(id).end("terminating connection due to administrator command"));
  }

  /** Ends all sessions of a pool. */
  public void endAll(String pool) {
    await(
        CompletableFuture.allOf(
            engine.sessions().stream()
                .filter(session -> session.database().equals(pool))
                .map(session -> session.end("terminating connection due to administrator command"))
                .toArray(CompletableFuture<?>[]::new)));
  }

  private static <T> T await(CompletableFuture<T> pending) {
    return pending.orTimeout(TIMEOUT_SECONDS, SECONDS).join();
  }
}
