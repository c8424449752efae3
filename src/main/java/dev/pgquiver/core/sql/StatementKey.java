package dev.pgquiver.core.sql;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Works with the text of an {@link Outline}, which is a statement's key in Usage. */
public final class StatementKey {
  /** A quoted name, or else white space or a word. */
  private static final Pattern PART = Pattern.compile("\"[^\"]*+\"|\\s++|[^\"\\s]++");

  private static final Pattern SEPARATOR =
      Pattern.compile("(?<![\\w$\\P{ASCII}]) | (?![\\w$\\P{ASCII}])");

  private static final Pattern HOUSEKEEPING =
      Pattern.compile(
          "(begin|start|commit|end|rollback|abort|savepoint|release|set|reset|discard|deallocate"
              + "|close|unlisten)\\b.*|(select (pg_catalog\\.)?(set_config\\([?,]*\\)"
              + "|pg_advisory_unlock_all\\(\\)))?",
          Pattern.DOTALL);

  private StatementKey() {}

  /** The key of a statement as an operator has typed it. A key stays as it is. */
  public static String of(String text) {
    return isCut(text) ? text : Outline.of(Analyzer.analyze(text));
  }

  /** Equal for keys that differ only in their spacing, or in the case of unquoted words. */
  public static String canonical(String key) {
    // A browser sends each line break of a form as CR LF.
    String folded =
        PART.matcher(key.replace("\r", ""))
            .replaceAll(
                part ->
                    Matcher.quoteReplacement(
                        part.group().startsWith("\"")
                            ? part.group()
                            : part.group().isBlank()
                                ? " "
                                : part.group().toLowerCase(Locale.ROOT)));
    return SEPARATOR.matcher(folded).replaceAll("");
  }

  public static boolean matches(String key, Sql sql) {
    String whole = Outline.whole(sql);
    if (!isCut(key)) {
      // Only the start of an oversized text is known.
      return sql.key() == null
          ? canonical(key).equals(canonical(whole))
          : !whole.isEmpty() && canonical(key).startsWith(canonical(whole));
    }
    // Another spelling would be cut elsewhere, and a cut may fall inside a quoted name.
    String text = squeezed(whole);
    String head = squeezed(key.substring(0, Outline.HEAD));
    String tail = squeezed(key.substring(Outline.HEAD + Outline.GAP.length()));
    return text.length() >= head.length() + tail.length()
        && text.startsWith(head)
        && text.endsWith(tail);
  }

  private static boolean isCut(String key) {
    return key.length() == Outline.HEAD + Outline.GAP.length() + Outline.TAIL
        && key.startsWith(Outline.GAP, Outline.HEAD);
  }

  private static String squeezed(String text) {
    return text.replace(" ", "").toLowerCase(Locale.ROOT);
  }

  /** Whether it only begins or ends a transaction, or keeps the session in order, as SET does. */
  public static boolean isHousekeeping(String key) {
    return Stream.of(canonical(key).split(";")).allMatch(HOUSEKEEPING.asMatchPredicate());
  }

  public static boolean isHousekeeping(Sql sql) {
    return sql.utilities() != null || (sql != Sql.UNKNOWN && isHousekeeping(Outline.whole(sql)));
  }
}
