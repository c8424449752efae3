package dev.pgquiver.admin.sessions;

import dev.pgquiver.appliance.engine.SessionSnapshot;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Counts sessions by a name of theirs, and says which names have the most. */
final class Tally {
  /** So many names does one appliance tell another. */
  private static final int MAX_KEPT = 100;

  private static final int MAX_NAMED = 5;

  private Tally() {}

  static Map<String, Integer> of(
      List<SessionSnapshot> sessions, Function<SessionSnapshot, String> name) {
    Map<String, Integer> counts = new HashMap<>();
    sessions.forEach(session -> counts.merge(name.apply(session), 1, Integer::sum));
    return largest(counts).collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
  }

  /** Of several appliances, the largest first. One of an earlier version has no tally. */
  static List<Map.Entry<String, Integer>> sum(Stream<@Nullable Map<String, Integer>> tallies) {
    Map<String, Integer> counts = new HashMap<>();
    tallies
        .flatMap(Stream::ofNullable)
        .forEach(tally -> tally.forEach((name, count) -> counts.merge(name, count, Integer::sum)));
    return largest(counts).toList();
  }

  private static Stream<Map.Entry<String, Integer>> largest(Map<String, Integer> counts) {
    return counts.entrySet().stream()
        .sorted(
            Map.Entry.<String, Integer>comparingByValue()
                .reversed()
                .thenComparing(Map.Entry.comparingByKey()))
        .limit(MAX_KEPT);
  }

  /** Such as "reports (8), web (2), others (3)", for so many sessions in all. */
  static String inWords(Stream<@Nullable Map<String, Integer>> applications, int total) {
    List<String> parts = new ArrayList<>();
    int left = total;
    for (Map.Entry<String, Integer> each : sum(applications).stream().limit(MAX_NAMED).toList()) {
      parts.add(
          (each.getKey().isEmpty() ? "unnamed" : each.getKey()) + " (" + each.getValue() + ")");
      left -= each.getValue();
    }
    if (left > 0) {
      parts.add("other applications (" + left + ")");
    }
    return String.join(", ", parts);
  }
}
