package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.sql.Tokens.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Gathers a {@link Code}. It may claim an effect that does not happen, but must not miss one. */
public final class CodeReader {
  /** How deep strings inside strings are read as code. */
  private static final int MAX_NESTING = 4;

  /** With more names than this, it pays to drop those that repeat. */
  private static final int WORTH_SORTING = 64;

  /** A text of more tokens is not searched for the names of settings. */
  private static final int MAX_SEARCHED = 10_000;

  /** With these words, DDL on a table can give a name what another's triggers and defaults do. */
  private static final Set<String> TAKING_OVER =
      Set.of("rename", "partition", "inherit", "inherits", "like");

  private static final List<String> BEFORE_RELATION_OR_ALIAS =
      List.of(
          "into",
          "as",
          "copy",
          "table",
          "references",
          "with",
          "recursive",
          "prepare",
          "ordinality",
          "analyze",
          "vacuum");

  /** PL/pgSQL reads these once, and keeps the time in its plan. */
  private static final Set<String> RELATIVE_TIMES = Set.of("now", "today", "tomorrow", "yesterday");

  /** What a text may be read as differs with the time zone, the date style or the locale. */
  private static final Pattern DATE_OR_AMOUNT =
      Pattern.compile("(?is).{0,20}(\\d[-/:.,]\\d|\\d [a-z]{3}|[a-z]{3} \\d).{0,40}");

  private static final long SEQUENCES_VIEW = Names.hash("pg_sequences");
  private static final long LAST_VALUE = Names.hash("pg_sequence_last_value");

  private final Dialect dialect;
  private final List<String> parameters;
  private final Set<Reference> references = new HashSet<>(0);
  private final RelationNames relations = new RelationNames();
  private final Set<String> settings = new LinkedHashSet<>();
  private final List<Integer> settingParameters = new ArrayList<>(0);
  private final LongStream.Builder mentions = LongStream.builder();
  private final LongStream.Builder calls = LongStream.builder();
  private final LongStream.Builder likeCalls = LongStream.builder();
  private @Nullable Map<Tokens, Boolean> hasCandidateNames;
  private long effects;
  private boolean writes;

  /** {@code parameters} are the names of those of the function whose body it is to read. */
  CodeReader(Dialect dialect, List<String> parameters) {
    this.dialect = dialect;
    this.parameters = parameters;
  }

  /** Reads a block in SQL or PL/pgSQL, or a definition that PostgreSQL printed. */
  public static Code readBody(String source) {
    return readBody(source, List.of());
  }

  /** The same for a function whose parameters have these names. */
  public static Code readBody(String source, List<String> parameters) {
    CodeReader reader = new CodeReader(Dialect.STANDARD, parameters);
    reader.block(new Tokens(source.getBytes(UTF_8), Dialect.STANDARD), 1);
    return reader.code();
  }

  Code code() {
    return new Code(
        effects == 0 && settings.isEmpty() && references.isEmpty()
            ? Effects.NONE
            : new Effects(effects, Set.copyOf(settings), Set.copyOf(references)),
        compact(mentions),
        compact(calls),
        compact(likeCalls),
        relations.all(),
        writes);
  }

  private static long[] compact(LongStream.Builder names) {
    long[] all = names.build().toArray();
    return all.length > WORTH_SORTING ? Arrays.stream(all).sorted().distinct().toArray() : all;
  }

  /** The parameters, from 1, whose values name settings. */
  List<Integer> settingParameters() {
    return List.copyOf(settingParameters);
  }

  void add(Effect effect) {
    effects |= effect.bit();
  }

  void add(Effects more) {
    effects |= more.bits();
    settings.addAll(more.settings());
    references.addAll(more.references());
  }

  void refer(@Nullable Reference reference) {
    if (reference != null) {
      references.add(reference);
    }
  }

  private void refer(Reference.Kind kind, String name) {
    references.add(new Reference(kind, name));
  }

  /** Takes the first word of each statement. */
  void noteCommand(String verb) {
    if (Definition.firesEventTriggers(verb)) {
      mentions.add(Names.DDL);
    }
  }

  boolean has(Effect effect) {
    return (effects & effect.bit()) != 0;
  }

  void noteWrite() {
    writes = true;
  }

  void changes(String name, boolean local) {
    if (SettingNames.isInScope(name)) {
      add(SettingNames.affectsParsing(name) ? Effect.PARSING : Effect.RENAMES);
    }
    if (name.equals("seed")) {
      add(Effect.SEEDS_RANDOM);
    } else if (!local && SettingNames.outlivesTransaction(name)) {
      settings.add(name);
    } else if (SettingNames.isCustom(name)) {
      refer(
          Reference.Kind.DEFINES_SETTING,
          SettingNames.isValid(name) && !name.endsWith(".") ? name : Reference.ANY);
    }
  }

  /**
   * Notes the names in {@code [from, to)}, and returns whether nothing in it writes or locks rows.
   *
   * @param nesting 0 for a client's own statement
   * @param defines whether new names may stand before parentheses
   */
  boolean expressions(Tokens code, int from, int to, int nesting, boolean defines) {
    boolean reads = true;
    boolean selects = false;
    for (int at = from; at < to; at++) {
      if (!code.isName(at)) {
        at = operator(code, at);
        continue;
      }
      long name = code.hash(at);
      mentions.add(name);
      if (!defines) {
        relations.see(code, at, name);
      }
      if (name == SEQUENCES_VIEW || name == LAST_VALUE) {
        refer(Reference.Kind.READS_SEQUENCE, Reference.LOCKED_SEQUENCES);
      }
      selects |= code.is(at, "select");
      if (code.is(at, "into")
          && selects
          && !code.is(at - 1, "insert")
          && (nesting == 0 || namesTemporary(code, at + 1))) {
        add(Effect.TEMPORARY);
        noteCommand("create");
        if (!namesTemporary(code, at + 1)) {
          add(Effect.CHANGES_SCHEMA);
        }
      }
      boolean changesRows = changesRows(code, at);
      writes |= changesRows;

      reads &=
          !(changesRows || code.is(at, "into") || code.is(at, "update") || code.is(at, "share"));
      if (changesRows && code.is(at, "update") && updatesSettings(code, at + 1)) {
        add(Effect.ANY_SETTING);
        add(Effect.PARSING);
      }
      if (code.is(at + 1, '(')) {
        (defines || !isCall(code, at) ? likeCalls : calls).add(name);
        if (BuiltIns.isStateful(name)) {
          callBuiltIn(code, at, nesting);
        }
      } else if (code.is(at - 1, '.')) {
        field(code, at, name);
      }
    }
    return reads;
  }

  private void field(Tokens code, int at, long name) {
    mentions.add(Names.field(name));
    if (BuiltIns.isStateful(name)) {
      add(BuiltIns.effectsOf(code.value(at)));
      noteSequence(code, at, false);
    }
  }

  /** Returns the operator's last token. The scanner may leave a closing + or - to the operand. */
  private int operator(Tokens code, int at) {
    int end = code.endOfOperator(at);
    if (end == at) {
      return at;
    }
    mentions.add(code.hash(at, end));
    if (end > at + 1 && (code.is(end - 1, '-') || code.is(end - 1, '+'))) {
      mentions.add(code.hash(at, end - 1));
    }
    return end - 1;
  }

  private static boolean changesRows(Tokens code, int at) {
    return code.is(at, "insert")
        || code.is(at, "delete")
        || code.is(at, "merge")
        || code.is(at, "truncate")
        || (code.is(at, "update") && !code.is(at - 1, "for") && !code.is(at - 1, "key"));
  }

  private static boolean namesTemporary(Tokens code, int from) {
    int at = code.is(from, "global") || code.is(from, "local") ? from + 1 : from;
    return code.is(at, "temp") || code.is(at, "temporary") || code.names(at, "pg_temp");
  }

  private static boolean updatesSettings(Tokens code, int from) {
    for (int at = from; at < from + 8 && !code.is(at, "set"); at++) {
      if (code.names(at, "pg_settings")) {
        return true;
      }
    }
    return false;
  }

  /** A name before a parenthesis is no call where it is a table, an alias or a type. */
  private static boolean isCall(Tokens code, int at) {
    int before = at - 1;
    while (code.is(before, '.') && at - before < 5) {
      before -= 2;
    }
    for (String word : BEFORE_RELATION_OR_ALIAS) {
      if (code.is(before, word)) {
        return false;
      }
    }
    int after = code.closing(at + 1) + 1;
    boolean namesQuery =
        code.is(after, "as")
            && (code.is(after + 1, '(')
                || code.is(after + 1, "not")
                || code.is(after + 1, "materialized"));
    return !namesQuery && !code.is(before, ':') && !code.is(before, ')');
  }

  private void callBuiltIn(Tokens code, int at, int nesting) {
    if (code.names(at, BuiltIns.SET_CONFIG)) {
      setConfig(code, at + 2, nesting);
    } else if (code.names(at, BuiltIns.CURRENT_SETTING)) {
      refer(SessionReads.setting(code, at, nesting == 0));
    } else if (code.names(at, BuiltIns.BACKEND_PID) && SessionReads.tellsPid(code, at)) {
      add(Effect.TELLS_PID);
    } else {
      add(BuiltIns.effectsOf(code.value(at)));
      noteSequence(code, at, nesting == 0);
    }
  }

  private void noteSequence(Tokens code, int at, boolean bindable) {
    if (BuiltIns.effectsOf(code.value(at)).has(Effect.READS_SEQUENCES)) {
      refer(SessionReads.sequence(code, at, bindable));
    }
  }

  private void setConfig(Tokens code, int start, int nesting) {
    int end = code.closing(start - 1);
    int last = end - (code.is(end - 2, ':') && code.is(end - 3, ':') ? 4 : 1);
    boolean local =
        code.is(last - 1, ',')
            && (code.is(last, "true")
                || (code.kind(last) == Kind.STRING && code.value(last).matches("t|true")));
    boolean cast = code.is(start, "cast") && code.is(start + 3, "as") && code.is(start + 5, ')');
    int first = cast ? start + 2 : start;
    int comma =
        cast ? start + 6 : first + (code.is(first + 1, ':') && code.is(first + 2, ':') ? 4 : 1);
    String name = code.is(comma, ',') ? code.value(first).toLowerCase(Locale.ROOT) : "";
    if (code.kind(first) == Kind.STRING && SettingNames.isValid(name)) {
      changes(name, local);
      if (code.is(comma + 1, "null") || code.is(comma + 1, "nullif")) {
        refer(Reference.Kind.RESETS_SETTING, name);
      }
      return;
    }
    add(Effect.PARSING);
    boolean bound =
        nesting == 0
            && code.kind(first) == Kind.PARAMETER
            && name.length() > 1
            && name.length() < 7;
    if (local) {
      refer(Reference.Kind.DEFINES_SETTING, bound ? Reference.parameter(name) : Reference.ANY);
      return;
    }
    if (nesting == 1 && !name.isEmpty() && isUnchangedParameter(code, first)) {
      add(Effects.of(Effect.ANY_SETTING, Effect.SETS_ARGUMENT, Effect.RUNS_TEXT));
      return;
    }
    if (bound) {
      settingParameters.add(Integer.parseInt(name.substring(1)));
      return;
    }
    add(Effect.ANY_SETTING);
    add(Effect.OPAQUE);
    if (hasCandidateNames == null) {
      hasCandidateNames = new HashMap<>();
    }
    // A function's other strings say nothing of the name that its caller gives.
    if (!hasCandidateNames.computeIfAbsent(code, this::noteCandidateNames)
        || nesting > 0
        || !isSpeltOut(code, start)) {
      add(Effect.UNNAMED_SETTING);
    }
  }

  private boolean isUnchangedParameter(Tokens code, int at) {
    String name = code.value(at);
    return (code.kind(at) == Kind.PARAMETER || (code.isName(at) && parameters.contains(name)))
        && code.count() < MAX_SEARCHED
        && IntStream.range(0, code.count())
            .filter(other -> code.kind(other) == code.kind(at) && code.value(other).equals(name))
            .noneMatch(
                other ->
                    code.is(other + 1, '=')
                        || code.is(other + 2, '=')
                        || code.is(other - 1, "into")
                        || code.is(other - 1, "for")
                        || code.is(other - 1, "foreach"));
  }

  /** Whether an argument is literals joined, or a column of a list that the text may hold. */
  private static boolean isSpeltOut(Tokens code, int start) {
    int at = start;
    if (code.isName(start)) {
      at += code.is(start + 1, '.') ? 3 : 1;
      return code.is(at, ',')
          && IntStream.range(0, Math.min(code.count(), MAX_SEARCHED))
              .anyMatch(
                  word ->
                      code.is(word, "values")
                          || code.is(word, "array")
                          || code.names(word, "pg_settings"));
    }
    while (code.kind(at) == Kind.STRING && code.is(at + 1, '|') && code.is(at + 2, '|')) {
      at += 3;
    }
    return code.kind(at) == Kind.STRING && code.is(at + 1, ',');
  }

  /** A computed name often stands elsewhere in the text. Returns whether one seems to. */
  private boolean noteCandidateNames(Tokens code) {
    boolean found = false;
    StringBuilder joined = new StringBuilder();
    for (int at = 0; at < code.count() && code.count() < MAX_SEARCHED; at++) {
      found |= code.names(at, "pg_settings");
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

  /** Reads the strings in {@code [from, to)} as code. */
  void strings(Tokens code, int from, int to, int nesting) {
    boolean message = false;
    for (int at = from; at < to; at++) {
      message = code.is(at, "raise") || (message && !code.is(at, ';'));
      if (code.kind(at) != Kind.STRING || message) {
        continue;
      }
      String inside = BuiltIns.asCall(code.value(at));

      if (nesting >= MAX_NESTING) {
        add(Effects.OPAQUE);
        continue;
      }
      // The SET in 'UPDATE ' || name || ' SET ' starts no statement, and 'reset' alone is none.
      String before = code.is(at - 1, '|') || code.is(at - 1, ',') ? "0 " : "";
      String after =
          code.is(at + 1, '|') || (code.is(at + 1, ',') && inside.endsWith(" ")) ? "%" : "";
      block(
          new Tokens(
              (before + inside + after).getBytes(ISO_8859_1),
              new Dialect(dialect.backslashEscapes(), Dialect.Encoding.ASCII_SAFE)),
          nesting + 1);
    }
  }

  /** Reads a body in SQL or PL/pgSQL, or a piece of one. */
  void block(Tokens code, int nesting) {
    boolean dynamic = false;
    int start = 0;
    for (int at = 0; at <= code.count(); at++) {
      boolean opens =
          code.is(at, "begin")
              || code.is(at, "then")
              || code.is(at, "else")
              || code.is(at, "loop")
              || code.is(at, "atomic");
      if (opens || code.is(at, ';') || at == code.count()) {
        blockStatement(code, start, at, nesting);
        start = at + 1;
      }
      dynamic |= DynamicSql.isExecute(code, at);
      if (code.kind(at) == Kind.STRING
          && code.end(at) - code.start(at) < 16
          && RELATIVE_TIMES.contains(code.value(at).toLowerCase(Locale.ROOT))) {
        add(Effect.FOLDS);
      } else if (code.kind(at) == Kind.STRING && DATE_OR_AMOUNT.matcher(code.value(at)).matches()) {
        add(Effect.FOLDS_STYLE);
      }
    }
    if (dynamic || (code.endsEarly() && nesting == 1)) {
      add(Effects.OPAQUE);
      strings(code, 0, code.count(), nesting);
    }
    if (dynamic) {
      add(Effect.DYNAMIC);
      add(nesting == 1 ? DynamicSql.effectsOf(code, parameters) : Effects.of(Effect.RUNS_TEXT));
    }
  }

  private void blockStatement(Tokens code, int from, int to, int nesting) {
    // An assignment to a variable, or a column in a CASE, can bear a command's name.
    boolean command =
        code.isName(from + 1)
            || code.kind(from + 1) == Kind.STRING
            || code.is(from + 1, '%')
            || code.is(from + 1, '*')
            || code.is(from, "commit")
            || code.is(from, "rollback");
    String verb = command && from < to ? code.word(from) : "";
    noteCommand(verb);
    switch (verb) {
      case "set" -> blockSet(code, from + 1, SetStatement.read(code, from + 1).resets(code, to));
      case "reset" -> {
        if (code.is(from + 1, "all")) {
          add(Effect.ANY_SETTING);
          refer(Reference.Kind.RESETS_SETTING, Reference.ANY);
        } else {
          blockSet(code, from + 1, true);
        }
      }
      case "show" -> refer(SessionReads.setting(SettingNames.at(code, from + 1)));
      case "listen", "unlisten" -> add(Effect.LISTENS);
      case "notify" -> add(Effect.NOTIFIES);
      case "load" ->
          add(
              code.kind(from + 1) == Kind.STRING || code.is(from + 1, '%')
                  ? Effects.of(Effect.LOADS_LIBRARY)
                  : Effects.NONE);
      case "prepare" -> add(Effect.PREPARES);
      case "deallocate" -> add(Effect.HIDDEN_DEALLOCATE);
      case "discard", "close" -> add(Effect.RELEASES);
      case "commit", "rollback" -> add(Effect.COMMITS);
      case "copy", "refresh" -> noteWrite();
      case "do" -> strings(code, from, to, nesting);
      default -> {}
    }
    for (int at = from; at < to; at++) {
      if (code.are(at, "with", "hold")) {
        add(Effect.CURSOR);
      }
    }
    Definition definition = Definition.of(verb, code, from, to);
    if (definition != null) {
      add(definition.effects());
      if (definition.links() && definition.effects().has(Effect.CHANGES_SCHEMA)) {
        if (!definition.runs()) {
          add(Effect.CHANGES_EFFECTS);
        } else if (IntStream.range(from, to).anyMatch(at -> TAKING_OVER.contains(code.word(at)))) {
          add(Effect.PASSES_ON);
        }
      }
      // What it defines is read as if it ran.
      if (definition.hasBody()) {
        Set<Reference> needed = Set.copyOf(references);
        strings(code, from, to, nesting);
        references.removeIf(
            each -> each.kind() == Reference.Kind.RESETS_SETTING && !needed.contains(each));
      }
    }
    expressions(code, from, to, nesting, definition != null || nesting > 1);
  }

  private void blockSet(Tokens code, int from, boolean resets) {
    SetStatement set = SetStatement.read(code, from);
    for (String name : set.names()) {
      if (resets) {
        refer(
            Reference.Kind.RESETS_SETTING,
            !SettingNames.isValid(name)
                ? Reference.ANY
                : SettingNames.isRoleOrUser(name) ? SettingNames.ROLE : name);
      }
      // Dynamic SQL may go on in another string, or have a placeholder.
      if (!set.local()
          && (!SettingNames.isValid(name)
              || name.endsWith(".")
              || goesOn(code, set.nameAt() + (code.is(set.nameAt() + 1, '.') ? 2 : 0)))) {
        add(Effect.ANY_SETTING);
        add(Effect.UNNAMED_SETTING);
      } else {
        changes(name, set.local());
      }
    }
  }

  private static boolean goesOn(Tokens code, int name) {
    return code.is(name + 1, '%') && code.start(name + 1) == code.end(name);
  }
}
