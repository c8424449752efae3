package dev.pgquiver.core.sql;

import dev.pgquiver.core.sql.UtilityStatement.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Recognises the statement in {@code [from, to)} as a {@link UtilityStatement}. It reads every word
 * of one, except the value of a SET, which must have been seen to succeed.
 */
record UtilityStatementReader(Tokens tokens, int from, int to) {
  static final int MAX_TEXT = 2048;

  /** Other bytes can fail in a server's lexer, or in its conversion of encodings. */
  static boolean isPlain(byte[] text) {
    return text.length <= MAX_TEXT
        && IntStream.range(0, text.length)
            .map(at -> text[at])
            .allMatch(c -> (c >= ' ' && c < 0x7f) || c == '\n' || c == '\r' || c == '\t');
  }

  @Nullable UtilityStatement read(String verb) {
    return switch (verb) {
      case "set" -> set();
      case "reset" -> is("reset", "all") ? new UtilityStatement(Kind.RESET_ALL, "RESET") : reset();
      case "discard" -> discard();
      case "deallocate" ->
          is("deallocate", "all") || is("deallocate", "prepare", "all")
              ? new UtilityStatement(Kind.DEALLOCATE, "DEALLOCATE ALL")
              : named(Kind.DEALLOCATE, "prepare");
      case "savepoint" -> to == from + 2 ? named(Kind.SAVEPOINT, "") : null;
      case "release" -> named(Kind.RELEASE, "savepoint");
      case "commit", "end" -> ending(verb, "COMMIT");
      case "rollback", "abort" -> ending(verb, "ROLLBACK");
      case "close" ->
          is("close", "all") ? new UtilityStatement(Kind.LET_GO, "CLOSE CURSOR ALL") : null;
      case "unlisten" ->
          to == from + 2 && tokens.is(from + 1, '*')
              ? new UtilityStatement(Kind.LET_GO, "UNLISTEN")
              : null;
      case "select" -> tokens.is(from, "select") ? call() : null;
      default -> null;
    };
  }

  private boolean is(String... words) {
    return to == from + words.length && tokens.are(from, words);
  }

  private @Nullable UtilityStatement ending(String verb, String tag) {
    return is(verb) || is(verb, "work") || is(verb, "transaction")
        ? new UtilityStatement(Kind.END, tag)
        : null;
  }

  /** A verb, an optional word, and a name that draws neither an error nor a notice. */
  private @Nullable UtilityStatement named(Kind kind, String optional) {
    int name = to - 1;
    boolean plain =
        tokens.kind(name) == Tokens.Kind.WORD
            ? !Keywords.RESERVED.contains(tokens.word(name))
            : tokens.kind(name) == Tokens.Kind.QUOTED
                && tokens.end(name) - tokens.start(name) == tokens.value(name).length() + 2;
    return (to == from + 2 || (to == from + 3 && tokens.is(from + 1, optional)))
            && plain
            && !tokens.value(name).isEmpty()
            && tokens.end(name) - tokens.start(name) <= Identifiers.MAX_LENGTH
        ? new UtilityStatement(kind, kind.name(), tokens.value(name))
        : null;
  }

  private @Nullable UtilityStatement discard() {
    return switch (to == from + 2 ? tokens.word(from + 1) : "") {
      case "all" -> new UtilityStatement(Kind.DISCARD_ALL, "DISCARD ALL");
      case "sequences" -> new UtilityStatement(Kind.DISCARD_SEQUENCES, "DISCARD SEQUENCES");
      case "temp", "temporary" -> new UtilityStatement(Kind.LET_GO, "DISCARD TEMP");
      default -> null;
    };
  }

  private @Nullable UtilityStatement reset() {
    return setting(Kind.RESET, "RESET", List.of(SettingNames.at(tokens, from + 1)), false);
  }

  private @Nullable UtilityStatement set() {
    SetStatement set = SetStatement.read(tokens, from + 1);
    if (set.names().isEmpty()
        && tokens.is(set.nameAt(), "transaction")
        && !tokens.is(set.nameAt() + 1, "snapshot")) {
      return new UtilityStatement(
          Kind.SET_TRANSACTION, "SET", List.of("transaction_isolation"), true);
    }
    if (set.names().isEmpty() || tokens.are(to - 2, "from", "current")) {
      return null;
    }
    return set.resets(tokens, to)
        ? setting(Kind.RESET, "SET", set.names(), set.local())
        : setting(Kind.SET, "SET", characteristics(set), set.local());
  }

  /** Of the three that SET SESSION CHARACTERISTICS can change, those that it names. */
  private List<String> characteristics(SetStatement set) {
    if (set.names().size() == 1) {
      return set.names();
    }
    List<String> named = new ArrayList<>();
    for (int at = set.nameAt(); at < to; at++) {
      switch (tokens.word(at)) {
        case "isolation" -> named.add(set.names().get(0));
        case "only", "write" -> named.add(set.names().get(1));
        case "deferrable" -> named.add(set.names().get(2));
        default -> {}
      }
    }
    return named;
  }

  private static @Nullable UtilityStatement setting(
      Kind kind, String tag, List<String> names, boolean local) {
    return !names.isEmpty() && names.stream().allMatch(SettingNames::isRepeatable)
        ? new UtilityStatement(kind, tag, List.copyOf(names), local)
        : null;
  }

  /** The setting whose new value is the statement's one row, whatever value is bound. */
  @Nullable String echoedSetting() {
    int name = function();
    if (!tokens.is(from, "select")
        || !tokens.is(name, BuiltIns.SET_CONFIG)
        || tokens.closing(name + 1) != to - 1) {
      return null;
    }
    return tokens.kind(name + 2) == Tokens.Kind.STRING
            && tokens.is(name + 3, ',')
            && tokens.is(to - 3, ',')
            && tokens.is(to - 2, "false")
            && (to == name + 8 || (to == name + 11 && isCastToText(name + 5)))
        ? tokens.value(name + 2).toLowerCase(Locale.ROOT)
        : null;
  }

  private boolean isCastToText(int at) {
    return tokens.is(at, ':') && (tokens.is(at + 2, "text") || tokens.is(at + 2, "varchar"));
  }

  private int function() {
    return from + (tokens.is(from + 1, "pg_catalog") && tokens.is(from + 2, '.') ? 3 : 1);
  }

  private @Nullable UtilityStatement call() {
    int name = function();
    if (!tokens.is(name + 1, '(') || !tokens.is(to - 1, ')')) {
      return null;
    }
    if (to == name + 3 && tokens.is(name, "pg_advisory_unlock_all")) {
      return new UtilityStatement(Kind.UNLOCK_ALL, "SELECT 1");
    }
    boolean literal =
        to == name + 8
            && tokens.is(name, BuiltIns.SET_CONFIG)
            && tokens.kind(name + 2) == Tokens.Kind.STRING
            && tokens.kind(name + 4) == Tokens.Kind.STRING
            && (tokens.is(name + 6, "true") || tokens.is(name + 6, "false"));
    return literal
        ? setting(
            Kind.SET_CONFIG,
            "SELECT 1",
            List.of(tokens.value(name + 2).toLowerCase(Locale.ROOT)),
            tokens.is(name + 6, "true"))
        : null;
  }
}
