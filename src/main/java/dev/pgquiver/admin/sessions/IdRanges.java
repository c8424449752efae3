package dev.pgquiver.admin.sessions;

import static java.util.Objects.requireNonNullElse;

import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.function.LongPredicate;
import java.util.regex.Pattern;

/**
 * The ids of the sessions that a page has counted, as text such as "1-150,153" that its form sends
 * back.
 */
final class IdRanges {
  private static final Pattern RANGE = Pattern.compile("(\\d{1,18})(?:-(\\d{1,18}))?");

  private IdRanges() {}

  static String write(long[] ascending) {
    StringJoiner text = new StringJoiner(",");
    for (int from = 0, to = 0; from < ascending.length; from = ++to) {
      while (to + 1 < ascending.length && ascending[to + 1] == ascending[to] + 1) {
        to++;
      }
      text.add(ascending[from] + (to == from ? "" : "-" + ascending[to]));
    }
    return text.toString();
  }

  static LongPredicate read(String text) {
    TreeMap<Long, Long> ranges = new TreeMap<>();
    RANGE
        .matcher(text)
        .results()
        .forEach(
            range ->
                ranges.put(
                    Long.valueOf(range.group(1)),
                    Long.valueOf(requireNonNullElse(range.group(2), range.group(1)))));
    return id -> {
      Map.Entry<Long, Long> range = ranges.floorEntry(id);
      return range != null && id <= range.getValue();
    };
  }
}
