package dev.pgquiver.core.catalog;

import dev.pgquiver.core.sql.Code;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Names;
import dev.pgquiver.core.sql.Reference;
import dev.pgquiver.core.sql.SettingNames;
import io.netty.util.collection.LongObjectHashMap;
import io.netty.util.collection.LongObjectMap;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What each use of a name leads to. A name is followed when a statement first needs it, so a change
 * to one function costs no walk through all the others. Any thread may use it.
 */
final class CallGraph {
  static final Effects DDL =
      Effects.of(
          Effect.CHANGES_SCHEMA,
          Effect.CHANGES_EFFECTS,
          Effect.PASSES_ON,
          Effect.CHANGES_RIGHTS,
          Effect.CHANGES_DEFAULTS);

  /**
   * What does not count behind a write. DDL in a trigger is rare among the statements that may fire
   * it, so the checks find it, and a trigger's results go to no client.
   */
  private static final Effects NOT_BEHIND_A_WRITE =
      DDL.plus(Effects.of(Effect.RUNS_TEXT, Effect.TELLS_PID));

  private static final long[] LOCKING = words("lock share update copy");
  private static final long[] INSERTING = words("insert copy merge nextval");

  /** How many of the objects behind one name are watched, nearest first. */
  private static final int MAX_WATCHED_FUNCTIONS = 256;

  private static final int MAX_WATCHED_RELATIONS = 32;

  /** As many as one session can carry. */
  private static final int MAX_CUSTOM_SETTINGS = 256;

  private static final int MAX_LEARNT_MARKS = 100_000;
  private static final int RECENT = 1024;

  private record Found(long key, Reach reach) {}

  final BuiltInNames builtIns;
  final Schema schema;
  final Set<String> customSettings;
  final boolean shadowsSetConfig;

  /** The settings that any function resets. */
  final Set<String> resets;

  /** Whether any function may be folded into a plan wrongly. */
  final boolean folds;

  /** By the key of their call, and of their mention as a field. */
  private final LongObjectMap<List<Routine>> routines;

  private final Set<Integer> routineMarks = new HashSet<>();
  private final Set<Integer> learntMarks = ConcurrentHashMap.newKeySet();
  private final Map<Long, Reach> followed = new ConcurrentHashMap<>();

  /** In front of {@link #followed}, whose look-ups allocate. */
  private final @Nullable Found[] recent = new Found[RECENT];

  CallGraph(BuiltInNames builtIns, Collection<Routine> all, Schema schema) {
    this.builtIns = builtIns;
    this.schema = schema;
    this.routines = new LongObjectHashMap<>(2 * all.size() + 8);
    List<Effects> effects = new ArrayList<>(schema.allEffects().toList());
    boolean anyFolds = false;
    for (Routine routine : all) {
      long name = Names.hash(routine.name());
      routines.computeIfAbsent(Use.CALL.key(name), key -> new ArrayList<>(1)).add(routine);
      if (routine.field()) {
        routines
            .computeIfAbsent(Use.MENTION.key(Names.field(name)), key -> new ArrayList<>(1))
            .add(routine);
      }
      routineMarks.add(routine.mark());
      if (routine.code().effects() != Effects.NONE) {
        effects.add(routine.code().effects());
      }
      anyFolds |=
          routine.code().effects().has(Effect.FOLDS) || (routine.immutable() && routine.varies());
    }
    this.folds = anyFolds;
    this.resets =
        effects.stream()
            .flatMap(each -> each.named(Reference.Kind.RESETS_SETTING).stream())
            .collect(Collectors.toUnmodifiableSet());
    this.customSettings =
        effects.stream()
            .flatMap(each -> each.settings().stream())
            .filter(SettingNames::isCustom)
            .distinct()
            .limit(MAX_CUSTOM_SETTINGS)
            .collect(Collectors.toUnmodifiableSet());
    this.shadowsSetConfig = schema.shadowsText || isRoutine(Names.hash("set_config"));
  }

  private static long[] words(String words) {
    return Arrays.stream(words.split(" ")).mapToLong(Names::hash).sorted().toArray();
  }

  boolean isRoutine(long name) {
    return routines.containsKey(Use.CALL.key(name));
  }

  boolean knows(int mark) {
    return routineMarks.contains(mark) || schema.marks.contains(mark) || learntMarks.contains(mark);
  }

  void learn(Collection<Integer> marks) {
    if (learntMarks.size() < MAX_LEARNT_MARKS) {
      learntMarks.addAll(marks);
    }
  }

  /** What a text does by its own words and through all that it names. */
  Reach reachOf(Code code) {
    Reach reach =
        Reach.NONE.plus(callsUnknown(code) ? code.effects().plus(Effects.OPAQUE) : code.effects());
    if (code.writes() || callsWriter(code)) {
      reach = new Reach(reach.effects(), true, code.mentionsAny(INSERTING), Watch.NONE);
    }
    reach = plus(plus(reach, Use.CALL, code.calls()), Use.CALL, code.likeCalls());
    return plus(reach, code.writes() ? Use.WRITE : Use.MENTION, code.mentions());
  }

  private Reach plus(Reach reach, Use use, long[] names) {
    Reach all = reach;
    for (long name : names) {
      all = all.plus(reachOf(use.key(name)));
      all = use == Use.WRITE ? all.plus(reachOf(Use.MENTION.key(name))) : all;
    }
    return all;
  }

  Reach reachOf(long key) {
    int slot = (int) (key ^ key >>> 32) & (RECENT - 1);
    Found found = recent[slot];
    if (found != null && found.key == key) {
      return found.reach;
    }
    if (!leadsAnywhere(key)) {
      return Reach.NONE;
    }
    Reach reach = followed.computeIfAbsent(key, root -> new Walk(root).finish());
    recent[slot] = new Found(key, reach);
    return reach;
  }

  private boolean leadsAnywhere(long key) {
    return routines.containsKey(key)
        || schema.node(key) != null
        || !schema.relations(key).isEmpty();
  }

  private boolean callsUnknown(Code code) {
    for (long name : code.calls()) {
      if (builtIns.kindOf(name) == null && !isRoutine(name)) {
        return true;
      }
    }
    return false;
  }

  private boolean callsWriter(Code code) {
    return hasWriter(code.calls()) || hasWriter(code.likeCalls());
  }

  private boolean hasWriter(long[] names) {
    for (long name : names) {
      if (builtIns.kindOf(name) == BuiltInNames.Kind.WRITES) {
        return true;
      }
    }
    return false;
  }

  /** Gathers all that one key leads to. */
  private final class Walk {
    private final long root;
    private final Set<Long> seen = new HashSet<>();

    /** These are followed first, so that what is also behind a write counts in full. */
    private final Queue<Long> direct = new ArrayDeque<>();

    private final Queue<Long> behindWrites = new ArrayDeque<>();
    private final Set<String> functions = new HashSet<>();
    private Watch relations = Watch.NONE;
    private Effects effects = Effects.NONE;
    private Effects quoted = Effects.NONE;
    private boolean behindWrite;
    private boolean runsText;
    private boolean locks;
    private boolean inserts;

    Walk(long root) {
      this.root = root;
      follow(root);
    }

    private void follow(long key) {
      if (!seen.contains(key) && leadsAnywhere(key)) {
        (behindWrite || Use.ofKey(key) == Use.WRITE ? behindWrites : direct).add(key);
      }
    }

    Reach finish() {
      while (!direct.isEmpty() || !behindWrites.isEmpty()) {
        behindWrite = direct.isEmpty();
        long key = (behindWrite ? behindWrites : direct).remove();
        if (seen.add(key)) {
          visit(key);
        }
      }
      Reach reach =
          new Reach(
              runsText ? effects.plus(quoted.without(NOT_BEHIND_A_WRITE)) : effects,
              locks,
              inserts,
              new Watch(Set.copyOf(functions), Set.of(), Set.of()).plus(relations));
      return reach.equals(Reach.NONE) ? Reach.NONE : reach;
    }

    private void visit(long key) {
      Use use = Use.ofKey(key);
      routinesOf(key).forEach(routine -> visit(routine, key == root));
      Schema.Node node = schema.node(key);
      if (node != null) {
        add(node.effects);
        locks |= node.locks;
        node.uses.forEach(this::followUse);
        if (node.watched != null) {
          functions.add(node.watched);
        }
        // A domain's check is planned once in each process, and no DISCARD reaches that plan.
        if (Watch.DOMAINS.equals(node.watched)
            && node.uses.stream()
                .flatMap(this::routinesOf)
                .anyMatch(each -> each.constant() && each.immutable() && each.varies())) {
          add(Effects.of(Effect.SPOILS_PROCESS));
        }
      }
      for (Schema.Relation relation : schema.relations(key)) {
        if ((use == Use.WRITE || (use == Use.MENTION && relation.guarded))
            && relations.size() < MAX_WATCHED_RELATIONS) {
          relations = relations.plus(relation.watch());
        }
      }
    }

    private Stream<Routine> routinesOf(long key) {
      return Stream.ofNullable(routines.get(key)).flatMap(List::stream);
    }

    private void followUse(long key) {
      follow(key);
      if (Use.ofKey(key) == Use.WRITE) {
        follow(Use.MENTION.insteadOf(key));
      }
    }

    private void visit(Routine routine, boolean calledByClient) {
      Code code = routine.code();
      Effects own = code.effects();
      if (own.has(Effect.RUNS_ARGUMENT) && !calledByClient) {
        own = own.without(Effects.of(Effect.RUNS_ARGUMENT)).plus(Effects.of(Effect.COMPUTED_SQL));
      }
      if (own.has(Effect.SETS_ARGUMENT) && !calledByClient) {
        own = own.plus(Effects.of(Effect.UNNAMED_SETTING));
      }
      add(!routine.vouched() && callsUnknown(code) ? own.plus(Effects.OPAQUE) : own);
      // The planner runs an immutable function once, whatever it really depends on.
      if (routine.immutable() && routine.hasSource()) {
        add(Effects.of(routine.varies() || callsVarying(code) ? Effect.FOLDS : Effect.FOLDS_STYLE));
      }
      quoted = quoted.plus(routine.quoted());
      locks |=
          code.writes() || code.mentionsAny(LOCKING) || callsWriter(code) || own.has(Effect.OPAQUE);
      inserts |= code.mentionsAny(INSERTING);
      if (routine.hasSource() && functions.size() < MAX_WATCHED_FUNCTIONS) {
        functions.add(routine.name());
      }
      // What the catalog links to it, such as an aggregate's functions, hangs on its call.
      follow(Use.CALL.key(Names.hash(routine.name())));
      Arrays.stream(code.calls()).forEach(name -> follow(Use.CALL.key(name)));
      Arrays.stream(code.likeCalls()).forEach(name -> follow(Use.CALL.key(name)));
      Arrays.stream(code.mentions())
          .forEach(name -> followUse((code.writes() ? Use.WRITE : Use.MENTION).key(name)));
    }

    private boolean callsVarying(Code code) {
      return Arrays.stream(code.calls())
          .mapToObj(Use.CALL::key)
          .flatMap(this::routinesOf)
          .anyMatch(callee -> callee.hasSource() && !callee.immutable());
    }

    private void add(Effects more) {
      runsText |= more.has(Effect.RUNS_TEXT);
      effects = effects.plus(behindWrite ? more.without(NOT_BEHIND_A_WRITE) : more);
    }
  }
}
