package dev.pgquiver.admin.sessions;

import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.core.config.InvalidConfig;
import java.util.Comparator;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.ToLongFunction;

/** The order of a list of sessions. Each appliance ranks its own, and the ranks are then merged. */
record SessionOrder(BiFunction<SessionSnapshot, Long, Rank> ranking, Comparator<Rank> comparator) {
  /** A session with what it is sorted by, which is a text or a number. */
  record Rank(long id, String text, long number) {}

  private static final Map<String, BiFunction<SessionSnapshot, Long, Rank>> RANKINGS =
      Map.of(
          "id", byNumber(SessionSnapshot::id),
          "pool", byText(SessionSnapshot::database),
          "user", byText(SessionSnapshot::user),
          "applicationName", byText(SessionSnapshot::applicationName),
          "transport", byText(SessionSnapshot::transport),
          "state", byNumber(session -> session.state().ordinal()),
          "stateMs", (session, now) -> new Rank(session.id(), "", now - session.stateSince()),
          "queries", byNumber(SessionSnapshot::queries));

  private static BiFunction<SessionSnapshot, Long, Rank> byText(
      Function<SessionSnapshot, String> key) {
    return (session, now) -> new Rank(session.id(), key.apply(session).toLowerCase(Locale.ROOT), 0);
  }

  private static BiFunction<SessionSnapshot, Long, Rank> byNumber(
      ToLongFunction<SessionSnapshot> key) {
    return (session, now) -> new Rank(session.id(), "", key.applyAsLong(session));
  }

  /** The session whose id is searched for comes first. */
  static SessionOrder of(SessionFilter filter) {
    String given = filter.sort();
    long sought = filter.soughtId();
    String sort = given == null || given.isEmpty() ? "id" : given;
    BiFunction<SessionSnapshot, Long, Rank> ranking = RANKINGS.get(sort.replaceFirst("^-", ""));
    if (ranking == null) {
      throw new InvalidConfig(
          "sort",
          "must be one of "
              + String.join(", ", new TreeSet<>(RANKINGS.keySet()))
              + ", with a minus for descending order");
    }
    Comparator<Rank> order = Comparator.comparing(Rank::text).thenComparingLong(Rank::number);
    return new SessionOrder(
        ranking,
        Comparator.comparing((Rank rank) -> rank.id != sought)
            .thenComparing(sort.startsWith("-") ? order.reversed() : order)
            .thenComparingLong(Rank::id));
  }
}
