package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.LongPredicate;
import java.util.stream.IntStream;

/**
 * Reads a statement again, for the rare case in which its strings or the spelling of a name count.
 */
public final class Literals {
  private static final Effects ONLY_AS_A_STATEMENT =
      Effects.of(
          Effect.UNNAMED_SETTING,
          Effect.LOADS_LIBRARY,
          Effect.HIDDEN_DEALLOCATE,
          Effect.COMPUTED_SQL,
          Effect.RUNS_TEXT,
          Effect.FOLDS,
          Effect.FOLDS_STYLE);

  /** The text, and the body of each DO block in it. */
  private final List<Tokens> texts = new ArrayList<>();

  private final List<String> values = new ArrayList<>();

  public Literals(byte[] text, Dialect dialect) {
    read(new Tokens(text, dialect), true);
  }

  private void read(Tokens code, boolean outermost) {
    texts.add(code);
    boolean inBlock = false;
    for (int at = 0; at < code.count(); at++) {
      inBlock = at == 0 || code.is(at - 1, ';') ? outermost && code.is(at, "do") : inBlock;
      if (code.kind(at) == Tokens.Kind.STRING && inBlock) {
        read(new Tokens(code.value(at).getBytes(ISO_8859_1), Dialect.STANDARD), false);
      } else if (code.kind(at) == Tokens.Kind.STRING) {
        values.add(new String(code.value(at).getBytes(ISO_8859_1), UTF_8));
      }
    }
  }

  public List<String> values() {
    return values;
  }

  /**
   * Reads a value that code may run.
   *
   * @param whole false if it is at most a part of a statement, and more likely plain data
   */
  public static Code asCode(String value, boolean whole) {
    Code code = CodeReader.readBody(BuiltIns.asCall(value));
    return whole || value.contains(BuiltIns.SET_CONFIG)
        ? code
        : code.with(
            code.effects().without(ONLY_AS_A_STATEMENT).without(Reference.Kind.RESETS_SETTING));
  }

  /**
   * Whether each argument of these functions is a constant, or a parameter that the client binds.
   */
  public boolean areAllArgumentsOf(LongPredicate function) {
    for (Tokens code : texts) {
      for (int at = 0; at < code.count(); at++) {
        if (code.isName(at)
            && function.test(code.hash(at))
            && (code.is(at + 1, '(') ? !arePlain(code, at + 1) : code.is(at - 1, '.'))) {
          return false;
        }
      }
    }
    return true;
  }

  private static boolean arePlain(Tokens code, int opening) {
    for (int at = opening + 1; at < code.closing(opening); at++) {
      boolean plain =
          switch (code.kind(at)) {
            case WORD, QUOTED ->
                code.is(at - 1, ':')
                    || code.is(at + 1, '=')
                    || (code.is(at + 1, ':') && code.is(at + 2, '='))
                    || code.is(at, "true")
                    || code.is(at, "false")
                    || code.is(at, "null")
                    || (code.is(at, "format") && code.is(at + 1, '('));
            case SYMBOL -> ",:=>-()".contains(code.value(at));
            default -> true;
          };
      if (!plain) {
        return false;
      }
    }
    return true;
  }

  /** The name with this number, if the text has it and it is ASCII. */
  public Optional<String> name(long hash) {
    return texts.stream()
        .flatMap(
            code ->
                IntStream.range(0, code.count())
                    .filter(at -> code.isName(at) && code.hash(at) == hash)
                    .mapToObj(code::value))
        .filter(name -> name.chars().allMatch(c -> c < 0x7f))
        .findFirst();
  }
}
