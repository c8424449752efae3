package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.sql.Sql.Access;
import dev.pgquiver.core.sql.Sql.Ending;
import dev.pgquiver.core.sql.Tokens.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads the statements of one Query or Parse. */
public final class Analyzer {
  private static final int OPENING_NAMES = 3;
  private static final Set<String> CALLING =
      Set.of(
          "insert", "update", "delete", "merge", "call", "explain", "declare", "copy", "prepare");

  /** What others return can rest on a cursor or statement of the session. */
  private static final Set<String> DESCRIBED_ALIKE =
      Set.of("select", "with", "values", "table", "insert", "update", "delete", "merge", "show");

  /** These neither write nor lock. */
  private static final Set<String> NEUTRAL =
      Set.of("begin", "start", "set", "reset", "savepoint", "release", "deallocate");

  /** These do not mind running in a transaction that another statement has begun. */
  private static final Set<String> PLAIN =
      Set.of("select", "with", "values", "table", "insert", "update", "delete", "merge");

  /** These can come ahead of a statement that must be the first of its transaction. */
  private static final Set<String> CONTROLLING =
      Set.of("begin", "start", "set", "commit", "end", "rollback", "abort");

  private final byte[] text;
  private final Dialect dialect;
  private final Tokens tokens;
  private final CodeReader runs;
  private final List<Step> steps = new ArrayList<>(0);
  private @Nullable CodeReader defines;
  private int statements;
  private int statementEnd;
  private long opening;
  private boolean opensBlock;
  private boolean onlyReads = true;
  private boolean describedAlike;
  private boolean needsOwnTransaction;
  private boolean inPrologue = true;

  /** Whether a statement of the prologue must come first. */
  private boolean prologueMatters;

  private Access access = Access.READ;
  private Ending ending = Ending.NONE;
  private @Nullable Begin begin;
  private @Nullable RoutingCommand command;
  private @Nullable Signal signal;
  private @Nullable String echoed;
  private @Nullable CursorUse cursor;

  /** Null once a statement is none. */
  private @Nullable List<UtilityStatement> utilities = List.of();

  private Analyzer(byte[] text, Dialect dialect) {
    this.text = text;
    this.dialect = dialect;
    this.tokens = new Tokens(text, dialect);
    this.runs = new CodeReader(dialect, List.of());
  }

  public static Sql analyze(String text) {
    return analyze(text.getBytes(UTF_8), Dialect.STANDARD);
  }

  public static Sql analyze(byte[] text, Dialect dialect) {
    return new Analyzer(text, dialect).read();
  }

  private Sql read() {
    int from = 0;
    while (from < tokens.count()) {
      int to = endOfStatement(from);
      if (to > from) {
        String verb = tokens.is(from, '(') ? "select" : tokens.word(from);
        notePrologue(verb, from);
        statementEnd = tokens.end(to - 1);
        statement(verb, from, to);
        statements++;
      }
      from = to + 1;
    }
    if (tokens.endsEarly()) {
      // Either it is no SQL, or the server reads it differently.
      runs.add(Effects.OPAQUE);
      opensBlock = true;
    }
    boolean alone = statements == 1 && !tokens.endsEarly();
    RoutingCommand hint = RoutingCommand.inComments(tokens);
    boolean onlyUtilities =
        utilities != null
            && command == null
            && hint == null
            && !tokens.endsEarly()
            && UtilityStatementReader.isPlain(text);
    return new Sql(
        text,
        dialect,
        runs.code(),
        defines == null ? Code.NONE : defines.code(),
        runs.settingParameters(),
        List.copyOf(steps),
        statements,
        opening,
        Outline.hash(text, tokens),
        null,
        TraceParent.in(text, tokens),
        needsOwnTransaction,
        onlyReads && !tokens.endsEarly(),
        alone && describedAlike,
        access,
        alone || ending == Ending.NONE ? ending : Ending.OTHER,
        opensBlock,
        alone ? begin : null,
        alone ? command : null,
        hint,
        alone ? signal : null,
        alone ? echoed : null,
        alone ? cursor : null,
        onlyUtilities ? utilities : null);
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

  private void notePrologue(String verb, int from) {
    if (!inPrologue) {
      return;
    }
    inPrologue = CONTROLLING.contains(verb);
    if (inPrologue) {
      // SET TRANSACTION must precede any snapshot, and a failed transaction runs nothing but its
      // end.
      prologueMatters |=
          verb.equals("set")
              ? tokens.word(from + 1).startsWith("transaction")
              : !verb.equals("begin") && !verb.equals("start");
    } else if (prologueMatters) {
      steps.add(new Step(Step.Kind.PROLOGUE, "", statements - 1, statementEnd));
    }
  }

  private void statement(String verb, int from, int to) {
    needsOwnTransaction |= !PLAIN.contains(verb);
    runs.noteCommand(verb);
    if (ending != Ending.NONE) {
      access = Access.PRIMARY;
    }
    noteUtility(verb, from, to);
    boolean reads = false;
    switch (verb) {
      case "select", "with", "values", "table" -> {
        reads = runs.expressions(tokens, from, to, 0, false);
        signal = Signal.read(tokens, from, to);
        echoed = new UtilityStatementReader(tokens, from, to).echoedSetting();
      }
      case "show" -> {
        command = RoutingCommand.read(tokens, from, to);
        runs.refer(SessionReads.setting(SettingNames.at(tokens, from + 1)));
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
        runs.add(Effect.RELEASES);
        if (tokens.is(from + 1, "all") && from + 2 == to) {
          step(Step.Kind.DISCARD_ALL, "");
        }
      }
      case "deallocate" -> {
        runs.add(Effect.RELEASES);
        step(Step.Kind.DEALLOCATE, tokens.is(to - 1, "all") ? "" : tokens.value(to - 1));
      }
      case "listen" -> runs.add(Effect.LISTENS);
      case "unlisten" ->
          step(Step.Kind.UNLISTEN, tokens.is(from + 1, '*') ? "" : tokens.value(from + 1));
      case "notify" -> runs.add(Effect.NOTIFIES);
      case "load" -> runs.add(Effect.LOADS_LIBRARY);
      case "close" -> runs.add(Effect.RELEASES);
      case "do" -> anonymousBlock(from, to);
      default -> other(verb, from, to);
    }
    describedAlike = DESCRIBED_ALIKE.contains(verb) || NEUTRAL.contains(verb) || utilities != null;
    onlyReads &= reads || NEUTRAL.contains(verb);
    if (!reads && access == Access.READ) {
      access = Access.UNKNOWN;
    }
    if (ending == Ending.NONE) {
      opening = openingOf(from, to);
    }
  }

  private void noteUtility(String verb, int from, int to) {
    UtilityStatement utility =
        utilities == null ? null : new UtilityStatementReader(tokens, from, to).read(verb);
    utilities =
        utilities == null || utility == null || text.length > UtilityStatementReader.MAX_TEXT
            ? null
            : Stream.concat(utilities.stream(), Stream.of(utility)).toList();
  }

  private long openingOf(int from, int to) {
    long hash = 0;
    for (int at = from, names = 0;
        at < to && (names < OPENING_NAMES || tokens.is(at, '.') || tokens.is(at - 1, '.'));
        at++) {
      if (tokens.isName(at)) {
        hash = Names.combine(hash, tokens.hash(at));
        names++;
      }
    }
    return hash;
  }

  private void anonymousBlock(int from, int to) {
    String language = "plpgsql";
    String body = "";
    for (int at = from; at < to; at++) {
      if (tokens.is(at - 1, "language")) {
        language = tokens.value(at);
      } else if (tokens.kind(at) == Kind.STRING) {
        body = tokens.value(at);
      }
    }
    if (language.equals("plpgsql")) {
      runs.strings(tokens, from, to, 0);
    } else {
      runs.add(Effects.OPAQUE.plus(Interpreted.effectsOf(language, body, false)));
    }
    if (runs.has(Effect.CHANGES_SCHEMA)) {
      defines().strings(tokens, from, to, 0);
      defines().noteWrite();
    }
    if (runs.has(Effect.OPAQUE)) {
      runs.add(Effect.CHANGES_RIGHTS);
    }
    // Whatever it does, it is rarely meant for a replica.
    access = Access.PRIMARY;
  }

  private void other(String verb, int from, int to) {
    cursor = CursorUse.read(verb, tokens, from, to);
    if (verb.equals("prepare")
        && !(tokens.is(from + 1, "transaction") && tokens.kind(from + 2) == Kind.STRING)) {
      runs.add(Effect.PREPARES);
      step(Step.Kind.PREPARE, tokens.value(from + 1));
    } else if (verb.equals("refresh")
        || (verb.equals("copy")
            && !tokens.is(from + 1, '(')
            && IntStream.range(from, to).anyMatch(at -> tokens.is(at, "from")))) {
      runs.noteWrite();
    } else if (verb.equals("grant") || verb.equals("revoke") || verb.equals("reassign")) {
      runs.add(Effect.CHANGES_RIGHTS);
    } else if (verb.equals("truncate") && tokens.is(to - 1, "cascade")) {
      runs.add(Effects.OPAQUE);
    }
    String vacated = Definition.vacated(verb, tokens, from, to);
    if (vacated != null) {
      boolean seenWaiting =
          statements == (opensBlock ? 1 : 0) && !(verb.equals("drop") && tokens.is(to - 1, ')'));
      step(seenWaiting ? Step.Kind.VACATE : Step.Kind.VACATE_AHEAD, vacated);
    }
    Definition definition = Definition.of(verb, tokens, from, to);
    boolean mayExecute =
        verb.equals("execute")
            || verb.equals("explain")
            || (definition != null && definition.runs());
    for (int at = from; at < to; at++) {
      if (verb.equals("declare") && tokens.are(at, "with", "hold")) {
        runs.add(Effect.CURSOR);
      } else if (verb.equals("explain") && tokens.is(at, "create")) {
        runs.add(Effect.TEMPORARY);
      } else if (verb.equals("copy")
          && (tokens.are(at, "from", "stdin") || tokens.are(at, "from", "stdout"))) {
        runs.add(Effect.COPY_IN);
      } else if (mayExecute && tokens.is(at, "execute") && tokens.isName(at + 1)) {
        step(Step.Kind.EXECUTE, tokens.value(at + 1));
      }
    }
    if (definition != null) {
      define(definition, from, to);
    } else {
      // Names of statements, and of what privileges are about, stand before parentheses too.
      runs.expressions(tokens, from, to, 0, !CALLING.contains(verb));
    }
  }

  private void define(Definition definition, int from, int to) {
    runs.add(definition.effects());
    if (definition.runs()) {
      runs.expressions(tokens, from, to, 0, true);
    }
    if (!definition.links()) {
      return;
    }
    defines().noteWrite();
    defines().expressions(tokens, from, to, 1, true);
    if (definition.hasBody()) {
      defines().strings(tokens, from, to, 0);
    }
  }

  private CodeReader defines() {
    if (defines == null) {
      defines = new CodeReader(dialect, List.of());
    }
    return defines;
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
    SetStatement set = SetStatement.read(tokens, from);
    int at = set.nameAt();
    if (set.names().isEmpty() && tokens.is(at, "transaction")) {

      declare(Begin.modes("SET", tokens, at + 1, to), Access.TURNS_READ_ONLY);
    }
    for (String name : set.names()) {
      if (set.resets(tokens, to)) {
        step(set.local() ? Step.Kind.RESET_LOCAL : Step.Kind.RESET, name);
      } else {
        runs.changes(name, set.local());
      }
    }
  }

  private void step(Step.Kind kind, String name) {
    steps.add(new Step(kind, name, statements, statementEnd));
  }
}
