package dev.pgquiver.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.pgquiver.sql.Sql.Access;
import dev.pgquiver.sql.Sql.Ending;
import dev.pgquiver.sql.Tokens.Kind;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Reads one text. It may claim an effect that does not happen, but must not miss one. */
final class Analyzer {
  static final int OPAQUE =
      Effect.OPAQUE.bit()
          | Effect.ANY_SETTING.bit()
          | Effect.PARSING.bit()
          | Effect.HOLDS.bit()
          | Effect.RELEASES.bit()
          | Effect.LISTENS.bit();
  private static final int NEEDS_PRIMARY =
      OPAQUE & ~(Effect.ANY_SETTING.bit() | Effect.PARSING.bit() | Effect.RELEASES.bit())
          | Effect.NOTIFIES.bit()
          | Effect.READS_SEQUENCES.bit();
  private static final int MAX_NESTING = 3;

  private final byte[] text;
  private final boolean backslashEscapes;
  private final Tokens tokens;
  private final Set<String> settings = new LinkedHashSet<>();
  private final Set<String> functions = new LinkedHashSet<>();
  private final List<Integer> settingParameters = new ArrayList<>();
  private final List<Step> steps = new ArrayList<>();
  private final Map<Tokens, Boolean> hasCandidateNames = new HashMap<>();
  private int effects;
  private boolean opensBlock;
  private int statements;
  private int statementEnd;
  private Access access = Access.READ;
  private Ending ending = Ending.NONE;
  private @Nullable Begin begin;
  private @Nullable RoutingCommand command;

  Analyzer(byte[] text, boolean backslashEscapes) {
    this.text = text;
    this.backslashEscapes = backslashEscapes;
    this.tokens = new Tokens(text, backslashEscapes);
  }

  Sql analyze() {
    int from = 0;
    while (from < tokens.count()) {
      int to = endOfStatement(from);
      if (to > from) {
        statementEnd = tokens.end(to - 1);
        statement(from, to);
        statements++;
      }
      from = to + 1;
    }
    boolean alone = statements == 1;
    return new Sql(
        text,
        effects,
        List.copyOf(settings),
        List.copyOf(settingParameters),
        List.copyOf(functions),
        List.copyOf(steps),
        (effects & NEEDS_PRIMARY) != 0 ? Access.PRIMARY : access,
        alone || ending == Ending.NONE ? ending : Ending.OTHER,
        opensBlock,
        alone ? begin : null,
        alone ? command : null,
        RoutingCommand.inComments(tokens));
  }

  /** A semicolon ends a statement, except in parentheses or in a BEGIN ATOMIC body. */
  private int endOfStatement(int from) {
    int parentheses = 0;
    int blocks = 0;
    boolean creates = tokens.is(from, "create");
    for (int at = from; at < tokens.count(); at++) {
      if (tokens.is(at, ';') && parentheses <= 0 && blocks == 0) {
        return at;
      }
      parentheses += tokens.is(at, '(') ? 1 : tokens.is(at, ')') ? -1 : 0;
      if (creates && (tokens.are(at, "begin", "atomic") || (blocks > 0 && tokens.is(at, "case")))) {
        blocks++;
      } else if (blocks > 0 && tokens.is(at, "end")) {
        blocks--;
      }
    }
    return tokens.count();
  }

  private void statement(int from, int to) {
    String verb = tokens.is(from, '(') ? "select" : tokens.word(from);
    if (ending != Ending.NONE) {
      access = Access.PRIMARY;
    }
    boolean reads = false;
    switch (verb) {
      case "select", "with", "values", "table" -> reads = expressions(tokens, from, to, 0);
      case "show" -> {
        command = RoutingCommand.read(tokens, from, to);
        reads = true;
      }
      case "begin", "start" -> {
        opensBlock = true;
        begin = Begin.read(tokens, from, to);
        declare(begin, Access.DECLARED_READ);
      }
      case "commit", "end", "rollback", "abort" -> end(verb, from, to);
      case "set" -> {
        command = RoutingCommand.read(tokens, from, to);
        set(from + 1, to);
      }
      case "reset" ->
          step(
              Step.Kind.RESET, tokens.is(from + 1, "all") ? "" : SettingNames.at(tokens, from + 1));
      case "discard" -> {
        add(Effect.RELEASES);
        if (tokens.is(from + 1, "all")) {
          step(Step.Kind.DISCARD_ALL, "");
        }
      }
      case "deallocate" -> {
        add(Effect.RELEASES);
        step(Step.Kind.DEALLOCATE, tokens.is(to - 1, "all") ? "" : tokens.value(to - 1));
      }
      case "listen" -> add(Effect.LISTENS);
      case "unlisten" ->
          step(Step.Kind.UNLISTEN, tokens.is(from + 1, '*') ? "" : tokens.value(from + 1));
      case "notify" -> add(Effect.NOTIFIES);
      case "load" -> add(Effect.LOADS_LIBRARY);
      case "close", "drop" -> add(Effect.RELEASES);
      case "do" -> {
        effects |= OPAQUE;
        expressions(tokens, from, to, 1);
      }
      default -> other(verb, from, to);
    }
    if (!reads && access == Access.READ) {
      access = Access.UNKNOWN;
    }
  }

  private void other(String verb, int from, int to) {
    if (verb.equals("create")) {
      add(Effect.HOLDS);
    } else if (verb.equals("prepare")
        && !(tokens.is(from + 1, "transaction") && tokens.kind(from + 2) == Kind.STRING)) {
      add(Effect.HOLDS);
      step(Step.Kind.PREPARE, tokens.value(from + 1));
    } else if (verb.equals("execute")) {
      // The statement's own text was seen earlier, if at all.
      effects |= OPAQUE;
    }
    boolean mayExecute = verb.equals("execute") || verb.equals("explain") || verb.equals("create");
    for (int at = from; at < to; at++) {
      if ((verb.equals("declare") && tokens.are(at, "with", "hold"))
          || (verb.equals("explain") && tokens.is(at, "create"))) {
        add(Effect.HOLDS);
      } else if (verb.equals("copy")
          && (tokens.are(at, "from", "stdin") || tokens.are(at, "from", "stdout"))) {
        add(Effect.COPY_IN);
      } else if (mayExecute && tokens.is(at, "execute") && tokens.isName(at + 1)) {
        step(Step.Kind.EXECUTE, tokens.value(at + 1));
      }
    }
    expressions(tokens, from, to, 0);
  }

  private void declare(@Nullable Begin modes, Access asRead) {
    if (modes == null || !modes.suitsReplica()) {
      access = Access.PRIMARY;
    } else if (modes.readOnly() && statements == 0) {
      access = asRead;
    } else if (modes.readOnly() && statements == 1 && begin != null && access == Access.UNKNOWN) {
      access = Access.DECLARED_READ;
    }
  }

  private void end(String verb, int from, int to) {
    int rest = from + (tokens.is(from + 1, "work") || tokens.is(from + 1, "transaction") ? 2 : 1);
    if (tokens.is(rest, "to")) {
      return;
    }
    opensBlock |= tokens.are(rest, "and", "chain");
    boolean commits = verb.equals("commit") || verb.equals("end");
    ending = rest < to ? Ending.OTHER : commits ? Ending.COMMIT : Ending.ROLLBACK;
  }

  private void set(int from, int to) {
    boolean local = tokens.is(from, "local") && tokens.isName(from + 1);
    boolean scoped =
        local
            || (tokens.is(from, "session")
                && tokens.isName(from + 1)
                && !tokens.is(from + 1, "authorization")
                && !tokens.is(from + 1, "characteristics"));
    int at = scoped ? from + 1 : from;
    if (tokens.is(at, "transaction") && tokens.isName(at + 1)) {
      declare(Begin.modes("SET", tokens, at + 1, to), Access.TURNS_READ_ONLY);
    } else if (tokens.are(at, "session", "characteristics")) {
      settings.addAll(SettingNames.CHARACTERISTICS);
    } else if (!tokens.is(at, "constraints") || tokens.is(at + 1, '.')) {
      String name = SettingNames.at(tokens, at);
      if (tokens.is(to - 1, "default")
          || tokens.are(at, "time", "zone", "local")
          || (tokens.is(at, "names") && at + 1 == to)) {
        step(local ? Step.Kind.RESET_LOCAL : Step.Kind.RESET, name);
      } else {
        changes(name, local);
      }
    }
  }

  private void changes(String name, boolean local) {
    if (SettingNames.affectsParsing(name)) {
      add(Effect.PARSING);
    }
    if (name.equals("seed")) {
      add(Effect.SEEDS_RANDOM);
    } else if (!local && SettingNames.outlivesTransaction(name)) {
      settings.add(name);
    }
  }

  /**
   * Notes the calls in {@code [from, to)}, and returns whether that is a plain read. Where {@code
   * nesting} is above zero the tokens are a block's code, whose strings may be code too.
   */
  private boolean expressions(Tokens code, int from, int to, int nesting) {
    boolean reads = true;
    boolean selects = false;
    for (int at = from; at < to; at++) {
      if (nesting > 0) {
        blockToken(code, at, nesting);
      }
      if (!code.isName(at)) {
        continue;
      }
      selects |= code.is(at, "select");
      if (code.is(at, "into") && selects && !code.is(at - 1, "insert")) {
        add(Effect.HOLDS);
      }
      if (code.is(at, "update")
          && (code.is(at + 1, "pg_settings") || code.is(at + 3, "pg_settings"))) {
        effects |= OPAQUE;
      }
      reads &=
          !(code.is(at, "into")
              || code.is(at, "update")
              || code.is(at, "delete")
              || code.is(at, "share"));
      if (code.is(at + 1, '(') && isCall(code, at)) {
        reads &= call(code, at);
      }
    }
    return reads;
  }

  private void blockToken(Tokens code, int at, int nesting) {
    if (code.kind(at) == Kind.STRING && nesting <= MAX_NESTING) {
      Tokens inner = new Tokens(code.value(at).getBytes(ISO_8859_1), backslashEscapes);
      expressions(inner, 0, inner.count(), nesting + 1);
    } else if (code.is(at, "set") || code.is(at, "reset")) {
      int start = code.is(at + 1, "session") ? at + 2 : at + 1;
      String name = SettingNames.at(code, start);
      if (code.is(start, '%')
          || name.endsWith(".")
          || (code.kind(start) == Kind.END && nesting > 2)) {
        add(Effect.UNNAMED_SETTING);
      } else if (SettingNames.isCustom(name)) {
        settings.add(name);
      }
    } else if (code.is(at, "deallocate")) {
      add(Effect.HIDDEN_DEALLOCATE);
    } else if (code.is(at, "notify")) {
      add(Effect.NOTIFIES);
    }
  }

  /** A name before a parenthesis is no call where it is a table, an alias or a type. */
  private static boolean isCall(Tokens code, int at) {
    if (code.is(at, "set_config") || Functions.effectOf(code.value(at)) != null) {
      return true;
    }
    int before = code.is(at - 1, '.') ? at - 3 : at - 1;
    boolean namesRelation =
        code.is(before, "into")
            || code.is(before, "as")
            || code.is(before, "copy")
            || code.is(before, "table")
            || code.is(before, "references")
            || code.is(before, "with")
            || code.is(before, "recursive")
            || code.is(before, "prepare")
            || code.is(before, "execute");
    return !namesRelation && !code.is(before, ':') && !code.is(before, ')');
  }

  /** Returns whether the function only reads. */
  private boolean call(Tokens code, int at) {
    String name = code.value(at);
    if (name.equals("set_config")) {
      setConfig(code, at + 2);
      return false;
    }
    Effect effect = Functions.effectOf(name);
    if (effect != null) {
      add(effect);
      return false;
    }
    boolean foreign = code.is(at - 1, '.') && !code.value(at - 2).equals("pg_catalog");
    if (foreign || !Functions.isKnown(name)) {
      functions.add(name);
    }
    return !foreign && Functions.onlyReads(name);
  }

  private void setConfig(Tokens code, int first) {
    int end = code.closing(first - 1);
    boolean local = code.is(end - 2, ',') && code.is(end - 1, "true");
    int comma = first + (code.is(first + 1, ':') && code.is(first + 2, ':') ? 4 : 1);
    String name = code.is(comma, ',') ? code.value(first).toLowerCase(Locale.ROOT) : "";
    if (code.kind(first) == Kind.STRING && SettingNames.isValid(name)) {
      changes(name, local);
      if (!local && code.is(comma + 1, "null")) {
        add(Effect.ANY_SETTING);
      }
      return;
    }
    add(Effect.PARSING);
    if (local) {
      return;
    }
    if (code == tokens
        && code.kind(first) == Kind.PARAMETER
        && name.length() > 1
        && name.length() < 7) {
      settingParameters.add(Integer.parseInt(name.substring(1)));
    } else {
      effects |= OPAQUE;
      if (!hasCandidateNames.computeIfAbsent(code, this::noteCandidateNames)) {
        add(Effect.UNNAMED_SETTING);
      }
    }
  }

  /** A computed name often stands elsewhere in the text. Returns whether one seems to. */
  private boolean noteCandidateNames(Tokens code) {
    boolean found = false;
    StringBuilder joined = new StringBuilder();
    for (int at = 0; at < code.count() && code.count() < 10_000; at++) {
      found |= code.is(at, "pg_settings");
      if (code.kind(at) != Kind.STRING) {
        continue;
      }
      joined.append(code.value(at).toLowerCase(Locale.ROOT));
      if (code.is(at + 1, '|') && code.kind(at + 3) == Kind.STRING) {
        continue;
      }
      String name = joined.toString();
      joined.setLength(0);
      if (SettingNames.isValid(name) && SettingNames.isCustom(name) && !code.is(at + 1, '|')) {
        settings.add(name);
        found = true;
      }
    }
    return found;
  }

  private void step(Step.Kind kind, String name) {
    steps.add(new Step(kind, name, statements, statementEnd));
  }

  private void add(Effect effect) {
    effects |= effect.bit();
  }
}
