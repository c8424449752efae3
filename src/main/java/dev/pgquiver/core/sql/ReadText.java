package dev.pgquiver.core.sql;

import static java.util.stream.Collectors.joining;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * What the result of a query, or of a definition that it uses, can depend on. It errs towards too
 * many names.
 */
public final class ReadText {
  /**
   * As a date or a time, these values mean another one each moment. A transaction has its own
   * settings.
   */
  private static final Pattern VARYING_VALUE =
      Pattern.compile(
          "(?i)(?<![a-z])(now|today|tomorrow|yesterday)(?![a-z])|(?<!_)transaction_(is|re|de)");

  private static final Pattern OPT_OUT = Pattern.compile("(?i)\\bno[-_]?cache\\b");
  private static final Set<String> QUERIES = Set.of("select", "with", "table", "values");
  private static final Set<String> VARYING =
      words("current_date current_time current_timestamp localtime localtimestamp tablesample");
  private static final Set<String> SYSTEM_COLUMNS = words("ctid xmin xmax cmin cmax");
  private static final Set<String> ACTING =
      words("insert update delete merge execute cursor refcursor");
  private static final Set<String> AFTER_FROM =
      words("select where group having window order limit offset union intersect except");

  /** A cast to one of these reads a text, which may be "now" wherever it comes from. */
  private static final Set<String> TIME_TYPES =
      words(
          "date time timetz timestamp timestamptz daterange tsrange tstzrange datemultirange"
              + " tsmultirange tstzmultirange");

  private static final Set<String> NO_FUNCTIONS =
      words("from join on using lateral in and or not exists any only");

  /** The names in its FROM clauses. */
  public final Set<Long> relations = new HashSet<>();

  public final Set<Long> calls = new HashSet<>();

  /** The names after a dot, since {@code row.f} can mean {@code f(row)}. */
  public final Set<Long> fields = new HashSet<>();

  public final Set<Long> casts = new HashSet<>();

  /** Each run of operator characters. */
  public final Set<String> operators = new HashSet<>();

  private final Tokens tokens;
  private boolean varies;
  private boolean acts;
  private int labelAt = -1;

  /** A function in FROM can give a lone value, of which any built-in can be a field. */
  private boolean scansFunction;

  /** What the words between one pair of parentheses are. */
  private static final class Level {
    boolean inFrom;
    int castAt = -1;
  }

  public ReadText(byte[] text, Dialect dialect) {
    tokens = new Tokens(text, dialect);
    varies = tokens.comments().stream().anyMatch(comment -> OPT_OUT.matcher(comment).find());
    Deque<Level> levels = new ArrayDeque<>(List.of(new Level()));
    for (int at = 0; at < tokens.count(); at++) {
      if (tokens.isName(at)) {
        readName(at, levels.element());
      } else if (tokens.kind(at) == Tokens.Kind.STRING) {
        varies |= isVaryingValue(tokens.value(at));
      } else if (tokens.is(at, '(')) {
        Level inner = new Level();
        inner.inFrom = levels.element().inFrom;
        inner.castAt = tokens.is(at - 1, "cast") ? at : -1;
        levels.push(inner);
      } else if (tokens.is(at, ')') && levels.size() > 1) {
        levels.pop();
      } else if (tokens.endOfOperator(at) > at) {
        int end = tokens.endOfOperator(at);
        operators.add(IntStream.range(at, end).mapToObj(tokens::value).collect(joining()));
        at = end - 1;
      }
    }
    if (scansFunction) {
      calls.addAll(fields);
    }
  }

  private static Set<String> words(String words) {
    return Set.of(words.split(" "));
  }

  /** Whether this literal or parameter, or a part of it, may stand for the present. */
  public static boolean isVaryingValue(String value) {
    return VARYING_VALUE.matcher(value.replace("\\", "").replace("\"", "")).find();
  }

  private void readName(int at, Level level) {
    long name = tokens.hash(at);
    boolean field = tokens.is(at - 1, '.');
    String keyword = field || at == labelAt ? "" : tokens.word(at);
    labelAt = keyword.equals("as") ? at + 1 : -1;
    varies |= VARYING.contains(keyword) || SYSTEM_COLUMNS.contains(tokens.value(at));
    acts |=
        ACTING.contains(keyword)
            || (keyword.equals("share") && (tokens.is(at - 1, "for") || tokens.is(at - 1, "key")));
    if (level.inFrom) {
      relations.add(name);
      scansFunction |=
          tokens.is(at + 1, '(')
              && !NO_FUNCTIONS.contains(keyword)
              && !AFTER_FROM.contains(keyword);
    }
    level.inFrom =
        keyword.equals("from")
            || keyword.equals("table")
            || (level.inFrom && !AFTER_FROM.contains(keyword));
    if (tokens.is(at + 1, '(') || (field && tokens.is(at - 2, ')'))) {
      calls.add(name);
    } else if (field) {
      fields.add(name);
    }
    readCast(at, level);
  }

  private void readCast(int at, Level level) {
    int before = tokens.is(at - 1, '.') ? at - 3 : at - 1;
    boolean colons = tokens.is(before, ':') && tokens.is(before - 1, ':');
    if (colons || (level.castAt >= 0 && tokens.is(before, "as"))) {
      int operand = before - (colons ? 2 : 1);
      boolean constant =
          (colons || operand == level.castAt + 1)
              && (tokens.kind(operand) == Tokens.Kind.STRING
                  || tokens.kind(operand) == Tokens.Kind.PARAMETER
                  || tokens.is(operand, '?')
                  || tokens.is(operand, "null"));
      varies |= !constant && TIME_TYPES.contains(tokens.value(at).replaceFirst("^_", ""));
      casts.add(tokens.hash(at));
    } else if (tokens.kind(at + 1) == Tokens.Kind.STRING) {
      casts.add(tokens.hash(at));
    }
  }

  /** Whether it is one query, as opposed to any other statement or to several. */
  public boolean isQuery() {
    return (tokens.is(0, '(') || QUERIES.contains(tokens.word(0)))
        && IntStream.range(0, tokens.count() - 1)
            .noneMatch(at -> tokens.is(at, ';') || tokens.is(at, "into"));
  }

  /** Whether its own words can give another result although nothing was written, or it opts out. */
  public boolean varies() {
    return varies;
  }

  /** Whether it may write, lock rows, or run a text. */
  public boolean acts() {
    return acts;
  }
}
