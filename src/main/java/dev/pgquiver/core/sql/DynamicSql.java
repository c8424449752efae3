package dev.pgquiver.core.sql;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Tells where the statements come from that a PL/pgSQL body runs with EXECUTE. */
final class DynamicSql {
  private static final Pattern STATEMENT =
      Pattern.compile(
          "(?is)(?:[\\s(]++|--[^\\n"
              + "]*+|/\\*.*?\\*/){0,50}(select|with|values|table|insert|update|delete|merge|truncate|create|alter|drop|grant|revoke|comment|refresh|lock|copy|analyze|explain|reindex|cluster|call|set|reset|listen|unlisten|notify|prepare|deallocate|declare|close|discard|show)[\\s(*].*");

  /** How many tokens of a list of variables after INTO are read. */
  private static final int MAX_TARGETS = 40;

  private final Tokens code;
  private final List<String> parameters;

  /** The variables that have been given the start of a statement by the body's own strings. */
  private final Set<String> spelt = new HashSet<>();

  private final Set<String> assigned = new HashSet<>();
  private Effects effects = Effects.of(Effect.RUNS_TEXT);

  private DynamicSql(Tokens code, List<String> parameters) {
    this.code = code;
    this.parameters = parameters;
  }

  static boolean isExecute(Tokens code, int at) {
    return code.is(at, "execute")
        && !code.is(at - 1, '.')
        && !code.is(at + 1, "function")
        && !code.is(at + 1, "procedure")
        && !code.is(at + 1, "on");
  }

  static Effects effectsOf(Tokens body, List<String> parameters) {
    DynamicSql reader = new DynamicSql(body, parameters);
    int start = 0;
    for (int at = 0; at <= body.count(); at++) {
      if (body.is(at, ';') || at == body.count()) {
        reader.statement(start, at);
        start = at + 1;
      }
    }
    return reader.effects;
  }

  private void statement(int from, int to) {
    boolean hasText = false;
    Set<String> targets = new HashSet<>();
    for (int at = from; at < to; at++) {
      if (isExecute(code, at)) {
        execute(at + 1, to, hasText ? targets : Set.of());
        targets.clear();
        hasText = false;
        break;
      }
      hasText |= isText(at);
      if (isTarget(at, from)) {
        targets.add(code.value(at));
        assigned.add(code.value(at));
      }
    }
    if (hasText) {
      spelt.addAll(targets);
    }
  }

  private boolean isText(int at) {
    return code.kind(at) == Tokens.Kind.STRING
        ? STATEMENT.matcher(code.value(at)).matches()
        : code.isName(at)
            && (spelt.contains(code.value(at)) || code.value(at).matches("pg_get_\\w+def"));
  }

  private int startOfList(int name) {
    int at = name;
    while (name - at < MAX_TARGETS && code.is(at - 1, ',') && code.isName(at - 2)) {
      at -= 2;
    }
    return at;
  }

  /** Whether a variable is declared or assigned here. */
  private boolean isTarget(int at, int statement) {
    boolean first =
        at == statement
            || Stream.of("declare", "begin", "then", "else", "loop")
                .anyMatch(word -> code.is(at - 1, word));
    int list = startOfList(at);
    boolean given =
        IntStream.rangeClosed(at + 1, at + 3)
            .anyMatch(next -> code.is(next, '=') || code.is(next, "default"));
    return (code.isName(at) || code.kind(at) == Tokens.Kind.PARAMETER)
        && ((first && given)
            || Stream.of("into", "strict", "for", "foreach")
                .anyMatch(word -> code.is(list - 1, word)));
  }

  /** {@code loopVariables} are those that a FOR ahead of it, in the same statement, gives text. */
  private void execute(int operand, int to, Set<String> loopVariables) {
    spelt.addAll(loopVariables);
    int end = operand;
    while (end < to && !code.is(end, "into") && !code.is(end, "using") && !code.is(end, "loop")) {
      end++;
    }
    String name = code.value(operand);
    if (end == operand + 1
        && !assigned.contains(name)
        && (code.kind(operand) == Tokens.Kind.PARAMETER
            || (code.isName(operand) && parameters.contains(name)))) {
      effects = effects.plus(Effects.of(Effect.RUNS_ARGUMENT));
    } else if (IntStream.range(operand, end).noneMatch(this::isText)
        && !(end == operand + 1 && code.kind(operand) == Tokens.Kind.STRING)) {
      effects = effects.plus(Effects.of(Effect.COMPUTED_SQL));
    }
    if (code.is(end, "into")) {
      assigned.add(code.value(code.is(end + 1, "strict") ? end + 2 : end + 1));
    }
  }
}
