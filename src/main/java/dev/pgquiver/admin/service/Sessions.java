package dev.pgquiver.admin.service;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.config.Spelling;
import dev.pgquiver.engine.ClientState;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.Refusal;
import dev.pgquiver.engine.SessionSnapshot;
import io.netty.util.NetUtil;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** Finds sessions. It reads them from the caller's thread, so traffic does not notice. */
@Service
public class Sessions {

  private static final Map<String, Function<SessionSnapshot, Comparable<?>>> ORDERS =
      Map.of(
          "id",
          SessionSnapshot::id,
          "pool",
          SessionSnapshot::database,
          "user",
          SessionSnapshot::user,
          "applicationName",
          SessionSnapshot::applicationName,
          "transport",
          SessionSnapshot::transport,
          "state",
          SessionSnapshot::state,
          "stateMs",
          session -> -session.stateSince(),
          "queries",
          SessionSnapshot::queries);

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
      @JsonUnwrapped SessionSnapshot.Summary summary,
      @JsonUnwrapped SessionSnapshot.Details details) {}

  /** So that each key is boxed once. */
  private record Keyed(Comparable<Object> key, SessionSnapshot session) {}

  private final Engine engine;

  Sessions(Engine engine) {
    this.engine = engine;
  }

  @SuppressWarnings("unchecked") // All keys of one sort have one type.
  public Page<SessionSnapshot.Summary> find(Filter filter, Page.Window window) {
    String sort = isGiven(filter.sort) ? requireNonNull(filter.sort) : "id";
    Function<SessionSnapshot, Comparable<?>> key = ORDERS.get(sort.replaceFirst("^-", ""));
    if (key == null) {
      throw new InvalidConfig(
          "sort",
          "must be one of "
              + String.join(", ", new TreeSet<>(ORDERS.keySet()))
              + ", with a minus for descending order");
    }
    Comparator<Keyed> order = Comparator.comparing(Keyed::key);
    List<Keyed> found =
        engine
            .sessions()
            .filter(matcher(filter))
            .map(session -> new Keyed((Comparable<Object>) key.apply(session), session))
            .sorted(
                (sort.startsWith("-") ? order.reversed() : order)
                    .thenComparingLong(keyed -> keyed.session.id()))
            .toList();
    Page<Keyed> page = window.of(found);
    // One that has ended since it was found is left out.
    return new Page<>(
        page.items().stream()
            .flatMap(keyed -> engine.summary(keyed.session.id()).stream())
            .toList(),
        page.total());
  }

  private Predicate<SessionSnapshot> matcher(Filter filter) {
    ClientState state;
    try {
      state =
          isGiven(filter.state)
              ? Spelling.read(ClientState.class, requireNonNull(filter.state))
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
                        + engine.query(session.id()).orElse(""))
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
    return new Full(
        engine.summary(id).orElseThrow(() -> Refusal.noSuch("session", id)), engine.details(id));
  }
}
