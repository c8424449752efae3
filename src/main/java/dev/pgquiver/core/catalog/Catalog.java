package dev.pgquiver.core.catalog;

import dev.pgquiver.core.sql.Code;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Literals;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Sql.Access;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongPredicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * What each name in a database may do to the session that uses it. Schemas and overloads are not
 * told apart: a name stands for all that bear it.
 */
public final class Catalog {
  private static final CallGraph UNREAD = new CallGraph(BuiltInNames.NONE, List.of(), new Schema());

  /** For a database that has not been read. */
  public static final Catalog MISSING = new Catalog(UNREAD).stale();

  /** What a statement cannot do on a replica, or the session could not keep there. */
  private static final Effects NEEDS_PRIMARY =
      Effects.of(
          Effect.LOCKS,
          Effect.TEMPORARY,
          Effect.CURSOR,
          Effect.PREPARES,
          Effect.LISTENS,
          Effect.NOTIFIES,
          Effect.READS_SEQUENCES);

  /** What DDL does by itself, as opposed to what it can pass on to other statements. */
  private static final Effects DEFINING =
      Effects.of(
          Effect.CHANGES_SCHEMA,
          Effect.CHANGES_DEFAULTS,
          Effect.CHANGES_RIGHTS,
          Effect.RENAMES,
          Effect.TEMPORARY,
          Effect.RELEASES,
          Effect.FOLDS_STYLE);

  private static final Effects DEFINES_CODE =
      Effects.OPAQUE.without(Effects.of(Effect.COMMITS)).plus(Effects.of(Effect.DEFINES_CODE));

  /** Code with these does what an argument says, so that argument must be in sight. */
  public static final Effects TAKES_ARGUMENT =
      Effects.of(Effect.RUNS_ARGUMENT, Effect.SETS_ARGUMENT);

  private static final Effects COMPUTED_SQL = Effects.of(Effect.COMPUTED_SQL);

  /** How many of a statement's unknown functions, and of its unknown relations, are watched. */
  private static final int MAX_UNKNOWN = 64;

  private static final int RECENT = 256;

  /** It keeps no statement in memory that nothing else does. */
  private static final class Judged extends WeakReference<Sql> {
    final Reach reach;

    Judged(Sql sql, Reach reach) {
      super(sql);
      this.reach = reach;
    }
  }

  private enum Trust {
    CURRENT,
    /** A change may be on its way, so even a plain read is watched. */
    DOUBTED,
    /** It cannot be read now, so any statement that runs code counts as opaque. */
    STALE
  }

  private final CallGraph graph;
  private final Trust trust;
  private final Object generation;
  private final LongPredicate isNoFunction;
  private final LongPredicate isNoRelation;

  /** Threads share it without a lock. A slot that one does not see yet only costs it time. */
  private final @Nullable Judged[] recent = new Judged[RECENT];

  Catalog(CallGraph graph) {
    this(graph, Trust.CURRENT, new Object());
  }

  private Catalog(CallGraph graph, Trust trust, Object generation) {
    this.graph = graph;
    this.trust = trust;
    this.generation = generation;
    this.isNoFunction = name -> graph.builtIns.kindOf(name) == null && !graph.isRoutine(name);
    this.isNoRelation = name -> graph.schema.relations(Use.MENTION.key(name)).isEmpty();
  }

  public Catalog doubted() {
    return trust == Trust.CURRENT ? new Catalog(graph, Trust.DOUBTED, generation) : this;
  }

  public Catalog stale() {
    return new Catalog(graph, Trust.STALE, generation);
  }

  /** The same, of a new {@link #generation}. */
  public Catalog afterDdl() {
    return new Catalog(graph, trust, new Object());
  }

  /** Another object whenever a name may have come to mean something else. */
  public Object generation() {
    return generation;
  }

  public boolean isCurrent() {
    return trust != Trust.STALE;
  }

  /** Whether both come from one reading of the database. */
  public boolean hasEffectsOf(Catalog other) {
    return graph == other.graph;
  }

  /** Whether this is the version of an object that was read. See {@link Watch}. */
  public boolean knows(int mark) {
    return graph.knows(mark);
  }

  /** A new reading has not explained these, as happens with a replica's. They need none again. */
  public void accept(Collection<Integer> marks) {
    graph.learn(marks);
  }

  /** All that a statement may leave: by its own words, and through what it names. */
  public Effects effectsOf(Sql sql) {
    return reachOf(sql).effects();
  }

  public Reach reachOf(Sql sql) {
    int slot = Long.hashCode(sql.outline()) & (RECENT - 1);
    Judged judged = recent[slot];
    if (judged == null || !judged.refersTo(sql)) {
      judged = new Judged(sql, judge(sql));
      recent[slot] = judged;
    }
    return judged.reach;
  }

  private Reach judge(Sql sql) {
    Reach reach = reachOf(sql.runs());
    if (reach.effects().has(Effect.RUNS_TEXT)) {
      reach = withLiterals(reach, sql);
    }
    if (reach.effects().has(Effect.CHANGES_SCHEMA) || sql.has(Effect.TEMPORARY)) {
      reach = reach.plus(passedOn(sql, reach.effects()));
    }
    // DDL would find only its own change.
    return watchable(
        sql.has(Effect.CHANGES_SCHEMA)
            ? reach.with(new Watch(reach.watch().functions(), Set.of(), Set.of()))
            : reach.plus(unknownNames(sql)));
  }

  private Reach watchable(Reach reach) {
    if (reach.watch().isEmpty() || (trust != Trust.STALE && !graph.schema.restricted)) {
      return reach;
    }
    return reach.with(Watch.NONE).plus(Effects.OPAQUE);
  }

  private Reach reachOf(Code code) {
    Reach reach = graph.reachOf(code);
    if (trust == Trust.STALE && code.mentions().length > 0) {
      return reach.plus(Effects.OPAQUE);
    }
    for (int i = 0; trust == Trust.DOUBTED && i < code.mentions().length; i++) {
      for (Schema.Relation relation : graph.schema.relations(Use.MENTION.key(code.mentions()[i]))) {
        reach = reach.plus(relation.watch());
      }
    }
    return reach;
  }

  /** Adds what the statement's strings do, if code that it reaches runs them. */
  public Reach withLiterals(Reach reach, Sql sql) {
    Literals literals = new Literals(sql.text(), sql.dialect());
    Reach all = reach;
    for (String value : literals.values()) {
      all = all.plus(reachOfValue(value, reach.effects()));
    }
    if (!reach.effects().hasAnyOf(TAKES_ARGUMENT)
        || literals.areAllArgumentsOf(
            name -> graph.reachOf(Use.CALL.key(name)).effects().hasAnyOf(TAKES_ARGUMENT))) {
      return all;
    }
    return all.plus(
        reach.effects().has(Effect.RUNS_ARGUMENT)
            ? COMPUTED_SQL
            : Effects.of(Effect.UNNAMED_SETTING));
  }

  /** What a value does if it is given to a statement with these effects, which may run it. */
  public Reach reachOfValue(String value, Effects statement) {
    boolean whole = statement.has(Effect.RUNS_ARGUMENT);
    Reach reach = watchable(reachOf(Literals.asCode(value, whole)));
    String setting = value.toLowerCase(Locale.ROOT);
    if (statement.has(Effect.SETS_ARGUMENT)
        && SettingNames.isValid(setting)
        && (SettingNames.isCustom(setting) || setting.equals("seed"))) {
      reach = reach.plus(new Effects(0, Set.of(setting)));
    }
    // What it passes on in turn is not followed.
    return whole && reach.effects().has(Effect.RUNS_TEXT) ? reach.plus(COMPUTED_SQL) : reach;
  }

  /** What DDL adds, if it stores code that has effects. */
  private Effects passedOn(Sql sql, Effects own) {
    Effects defined = reachOf(sql.defines()).effects();
    if (defined.without(DEFINING).isEmpty()
        && defined.references().isEmpty()
        && !own.has(Effect.PASSES_ON)
        && !own.has(Effect.CHANGES_EFFECTS)) {
      return Effects.NONE;
    }
    // The rest of its transaction may use what it defines.
    return DEFINES_CODE
        .plus(defined.onlyCustomSettings())
        .plus(defined.hasAnyOf(Effects.LASTING) ? Effects.of(Effect.SPOILS_PROCESS) : Effects.NONE)
        .plus(own.has(Effect.CHANGES_SCHEMA) ? Effects.of(Effect.CHANGES_EFFECTS) : Effects.NONE);
  }

  /** Those may have been made a moment ago, with any code behind them. */
  private Watch unknownNames(Sql sql) {
    if (trust == Trust.STALE) {
      return Watch.NONE;
    }
    Set<String> functions = spell(sql, sql.runs().calls(), isNoFunction);
    Set<String> relations = spell(sql, sql.runs().relations(), isNoRelation);
    return functions.isEmpty() && relations.isEmpty()
        ? Watch.NONE
        : new Watch(functions, relations, Set.of());
  }

  private static Set<String> spell(Sql sql, long[] names, LongPredicate wanted) {
    for (long name : names) {
      if (wanted.test(name)) {
        Literals text = new Literals(sql.text(), sql.dialect());
        return Arrays.stream(names)
            .filter(wanted)
            .distinct()
            .limit(MAX_UNKNOWN)
            .mapToObj(text::name)
            .flatMap(Optional::stream)
            .collect(Collectors.toUnmodifiableSet());
      }
    }
    return Set.of();
  }

  /** Whether all that it calls is built in, and only reads. */
  private boolean onlyReads(Sql sql) {
    for (long name : sql.runs().calls()) {
      if (graph.builtIns.kindOf(name) != BuiltInNames.Kind.READS || graph.isRoutine(name)) {
        return false;
      }
    }
    for (long name : sql.runs().likeCalls()) {
      BuiltInNames.Kind kind = graph.builtIns.kindOf(name);
      if ((kind != null && kind != BuiltInNames.Kind.READS) || graph.isRoutine(name)) {
        return false;
      }
    }
    return true;
  }

  /** Whether nothing that it names writes or locks. What has effects is not covered. */
  public boolean takesOnlyReadersLocks(Sql sql) {
    return trust == Trust.CURRENT && !graph.reachOf(sql.runs()).locks();
  }

  /** What a statement asks of a server. In doubt, it is a write. */
  public Access accessOf(Sql sql) {
    Reach reach = reachOf(sql);
    // What is only unknown can still go where the client has declared that it only reads.
    boolean unknown = reach.effects().has(Effect.OPAQUE);
    if ((unknown ? sql.runs().effects() : reach.effects()).hasAnyOf(NEEDS_PRIMARY)) {
      return Access.PRIMARY;
    }
    return sql.access() == Access.READ && (unknown || !onlyReads(sql))
        ? Access.UNKNOWN
        : sql.access();
  }

  /** The custom settings that any code in the database names, which no view of the server lists. */
  public Set<String> customSettings() {
    return graph.customSettings;
  }

  /** Whether any sequence hands a server several values at a time. */
  public boolean cachesSequences() {
    return graph.schema.cachesSequences;
  }

  public boolean hasSequences() {
    return graph.schema.hasSequences;
  }

  /** The settings that any function resets. */
  public Set<String> resets() {
    return graph.resets;
  }

  /** Whether any function has {@link Effect#FOLDS}. */
  public boolean foldsValues() {
    return graph.folds;
  }

  /**
   * The statement's {@link Sql#echoed} setting, unless its call may run the database's own code.
   */
  public @Nullable String echoOf(Sql sql) {
    return graph.shadowsSetConfig || trust != Trust.CURRENT ? null : sql.echoed();
  }

  /** Whether setting this takes a superuser's rights. */
  public boolean isPrivileged(String setting) {
    return graph.builtIns.isPrivileged(setting);
  }

  /** Whether it is known not to, which no DDL changes. */
  public boolean isUnprivileged(String setting) {
    return graph != UNREAD && !isPrivileged(setting);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Catalog catalog
        && generation == catalog.generation
        && trust == catalog.trust;
  }

  @Override
  public int hashCode() {
    return generation.hashCode();
  }
}
