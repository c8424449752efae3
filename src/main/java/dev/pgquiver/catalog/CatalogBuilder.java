package dev.pgquiver.catalog;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.sql.Code;
import dev.pgquiver.sql.Effect;
import dev.pgquiver.sql.Effects;
import dev.pgquiver.sql.Names;
import dev.pgquiver.sql.SettingNames;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Makes a {@link Catalog} of the rows that {@link CatalogQueries} give. Never use it on an event
 * loop.
 */
public final class CatalogBuilder {
  /** As many as one session can carry. */
  static final int MAX_CUSTOM_SETTINGS = 256;

  /**
   * Built-in functions that are marked volatile or unsafe, and that a replica can run all the same.
   */
  private static final Set<String> READING =
      Set.of(
          "random",
          "random_normal",
          "clock_timestamp",
          "timeofday",
          "gen_random_uuid",
          "uuidv4",
          "uuidv7",
          "pg_sleep",
          "pg_is_in_recovery",
          "current_schema",
          "current_schemas");

  private static final List<String> PL_KEYWORDS =
      List.of(
          "elsif", "elseif", "while", "perform", "assert", "query", "return", "reverse", "raise",
          "exit");
  private static final Effects DDL =
      Effects.of(
          Effect.CHANGES_SCHEMA,
          Effect.CHANGES_EFFECTS,
          Effect.PASSES_ON,
          Effect.CHANGES_RIGHTS,
          Effect.CHANGES_DEFAULTS);

  private static final Set<Long> LOCKING_WORDS =
      Stream.of("lock", "share", "update", "copy").map(Names::hash).collect(Collectors.toSet());

  private record Node(Use use, long name) {
    static Node of(String letter, String name) {
      return new Node(Use.of(letter), Names.hash(name));
    }
  }

  /**
   * {@code vouched} is for an extension's function that is not volatile, whose dynamic SQL only
   * reads.
   */
  private record Body(Node function, Code code, boolean vouched) {}

  private final Map<Long, Boolean> callable = new HashMap<>();
  private final Set<String> privileged = new HashSet<>();
  private final Map<Node, Effects> effects = new HashMap<>();
  private final Map<Node, Set<Node>> users = new HashMap<>();
  private final List<Body> bodies = new ArrayList<>();

  /** The names that may write, or take a lock that a reader does not. */
  private final Set<Node> lockers = new HashSet<>();

  private final Set<Long> lockingBuiltIns = new HashSet<>();
  private boolean shadowsSetConfig;

  /** Takes the rows of {@link CatalogQueries#BUILT_INS}. */
  public CatalogBuilder builtIns(List<List<String>> rows) {
    PL_KEYWORDS.forEach(word -> callable.put(Names.hash(word), true));
    for (List<String> row : rows) {
      String name = row.get(1);
      switch (row.get(0)) {
        case "setting" -> privileged.add(name.toLowerCase(Locale.ROOT));
        case "reads" -> callable.putIfAbsent(Names.hash(name), true);
        default -> {
          callable.put(Names.hash(name), READING.contains(name));
          if (mayLock(name)) {
            lockingBuiltIns.add(Names.hash(name));
          }
        }
      }
    }
    return this;
  }

  /** Of a built-in function that is volatile. What set_config does, its effects say. */
  private static boolean mayLock(String function) {
    return !READING.contains(function) && !function.equals("set_config");
  }

  /** Takes the rows of {@link CatalogQueries#LOCKERS}. */
  public CatalogBuilder lockers(List<List<String>> rows) {
    rows.stream()
        .filter(row -> mayLock(row.get(2)))
        .forEach(row -> lockers.add(Node.of(row.get(0), row.get(1))));
    return this;
  }

  private boolean locks(Body body) {
    Code code = body.code;
    return code.writes()
        || code.effects().has(Effect.OPAQUE)
        || Arrays.stream(code.mentions()).anyMatch(LOCKING_WORDS::contains)
        || LongStream.concat(Arrays.stream(code.calls()), Arrays.stream(code.likeCalls()))
            .anyMatch(lockingBuiltIns::contains);
  }

  /** Takes the rows of {@link CatalogQueries#FUNCTIONS}. */
  public CatalogBuilder functions(List<List<String>> rows) {
    for (List<String> row : rows) {
      Node function = Node.of("C", row.get(0));
      callable.put(function.name, false);
      shadowsSetConfig |= row.get(0).equals("set_config") || row.get(1).equals("type");
      switch (row.get(1)) {
        case "source" -> bodies.add(new Body(function, Code.ofBody(row.get(3)), false));
        case "vouched" -> bodies.add(new Body(function, Code.ofBody(row.get(3)), true));
        case "opaque" -> effects.put(function, Effects.OPAQUE);
        default -> {}
      }
      if (row.get(2).equals("t")) {
        link(new Node(Use.MENTION, function.name), function);
      }
    }
    return this;
  }

  /** Takes the rows of {@link CatalogQueries#definitions}. */
  public CatalogBuilder definitions(List<List<String>> rows) {
    for (List<String> row : rows) {
      Effects own = Code.ofBody(row.get(2)).effects();
      // It is printed as DDL, which is not what using it does.
      Effects used = own.without(DDL).without(Effects.of(Effect.TEMPORARY));
      effects.merge(Node.of(row.get(0), row.get(1)), used, Effects::plus);
    }
    return this;
  }

  /**
   * Whether anything has effects or locks, so that {@link CatalogQueries#LINKS} is worth its cost.
   */
  public boolean needsLinks() {
    return !effects.isEmpty()
        || !lockers.isEmpty()
        || bodies.stream().anyMatch(body -> locks(body) || !ownEffects(body).isEmpty());
  }

  private Effects ownEffects(Body body) {
    Effects own = body.code.effects();
    if (body.vouched) {
      return own.has(Effect.OPAQUE)
          ? new Effects(
              0,
              own.settings().stream()
                  .filter(SettingNames::isCustom)
                  .collect(Collectors.toUnmodifiableSet()))
          : own;
    }
    return Arrays.stream(body.code.calls()).allMatch(callable::containsKey)
        ? own
        : own.plus(Effects.OPAQUE);
  }

  /** Takes the rows of {@link CatalogQueries#LINKS}. */
  public CatalogBuilder links(List<List<String>> rows) {
    rows.forEach(row -> link(Node.of(row.get(0), row.get(1)), Node.of(row.get(2), row.get(3))));
    return this;
  }

  private void link(Node user, Node used) {
    users.computeIfAbsent(used, key -> new HashSet<>()).add(user);
    if (used.use == Use.WRITE) {
      link(user, new Node(Use.MENTION, used.name));
    }
  }

  public Catalog build() {
    for (Body body : bodies) {
      Node function = body.function;
      Code code = body.code;
      effects.merge(function, ownEffects(body), Effects::plus);
      if (locks(body)) {
        lockers.add(function);
      }
      LongStream.concat(Arrays.stream(code.calls()), Arrays.stream(code.likeCalls()))
          .forEach(name -> link(function, new Node(Use.CALL, name)));
      Arrays.stream(code.mentions())
          .forEach(name -> link(function, new Node(code.writes() ? Use.WRITE : Use.MENTION, name)));
    }
    effects.values().removeIf(Effects::isEmpty);
    spread();
    effects.values().removeIf(Effects::isEmpty);
    Map<Use, Map<Long, Effects>> byUse = new EnumMap<>(Use.class);
    effects.forEach(
        (node, left) ->
            byUse.computeIfAbsent(node.use, use -> new HashMap<>()).put(node.name, left));
    Set<String> custom =
        effects.values().stream()
            .flatMap(left -> left.settings().stream())
            .filter(SettingNames::isCustom)
            .distinct()
            .limit(MAX_CUSTOM_SETTINGS)
            .collect(Collectors.toUnmodifiableSet());
    return new Catalog(
        new NameMap<>(callable),
        byUse,
        lockingNames(),
        custom,
        Set.copyOf(privileged),
        shadowsSetConfig);
  }

  /** The lockers, and all that use one, however indirectly. */
  private NameMap<Use> lockingNames() {
    Deque<Node> fresh = new ArrayDeque<>(lockers);
    while (!fresh.isEmpty()) {
      users.getOrDefault(fresh.remove(), Set.of()).stream()
          .filter(lockers::add)
          .forEach(fresh::add);
    }
    Map<Long, Use> names = new HashMap<>();
    lockingBuiltIns.forEach(name -> names.put(name, Use.CALL));
    // A name that locks when it is mentioned does so when it is called.
    lockers.stream()
        .filter(node -> node.use != Use.WRITE)
        .forEach(
            node ->
                names.merge(node.name, node.use, (one, other) -> one == other ? one : Use.MENTION));
    return new NameMap<>(names);
  }

  /** Gives each name the effects of all that it uses, however indirectly. */
  private void spread() {
    Set<Node> changed = new LinkedHashSet<>(effects.keySet());
    while (!changed.isEmpty()) {
      Node used = changed.iterator().next();
      changed.remove(used);
      Effects passed = requireNonNull(effects.get(used));
      for (Node user : users.getOrDefault(used, Set.of())) {
        Effects before = effects.getOrDefault(user, Effects.NONE);
        // DDL in a trigger is rare among the statements that may fire it, so the checks find it.
        Effects after = before.plus(user.use == Use.CALL ? passed : passed.without(DDL));
        if (after != before) {
          effects.put(user, after);
          changed.add(user);
        }
      }
    }
  }
}
