package dev.pgquiver.core.catalog;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.sql.CodeReader;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Names;
import dev.pgquiver.core.sql.Reference;
import dev.pgquiver.core.sql.SettingNames;
import io.netty.util.collection.LongObjectHashMap;
import io.netty.util.collection.LongObjectMap;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The database's relations, types and operators, and the code that using each of them runs. It is
 * filled in once, and only read after that.
 */
public final class Schema {
  /** With more relations of one name, looking at all of them would cost a transaction too much. */
  private static final int MAX_NAMESAKES = 8;

  /** One use of one name. */
  static final class Node {
    final Set<Long> uses = new LinkedHashSet<>(0);
    Effects effects = Effects.NONE;
    boolean locks;

    /** What stands in a {@link Watch} for its code, if it is no relation. */
    @Nullable String watched;
  }

  /** All the relations of one name. */
  static final class Relation {
    final String name;
    private int count;

    /** Whether merely reading it can run code: it is a view, or has row-level security. */
    boolean guarded;

    private Relation(String name) {
      this.name = name;
    }

    Watch watch() {
      return count > MAX_NAMESAKES
          ? new Watch(Set.of(), Set.of(), Set.of(name))
          : new Watch(Set.of(), Set.of(name), Set.of());
    }
  }

  private final LongObjectMap<Node> nodes = new LongObjectHashMap<>();

  /** By the key of their mention. Names that are not ASCII share one. */
  private final LongObjectMap<List<Relation>> relations = new LongObjectHashMap<>();

  final Set<Integer> marks = new HashSet<>();
  boolean hasSequences;
  boolean cachesSequences;
  boolean shadowsText;

  /** Whether some role may not read the catalogs that a {@link Watch} is checked in. */
  boolean restricted;

  public Schema() {
    link(Use.MENTION.key(Names.DDL), Use.WRITE.key(Names.DDL));
    node("W", "").watched = Watch.EVENT_TRIGGERS;
    // A view can pass an UPDATE on to it.
    node("W", "pg_settings").effects = Effects.of(Effect.ANY_SETTING, Effect.PARSING);
  }

  /** Takes the rows of {@link CatalogQueries#RELATIONS}. */
  public Schema relations(List<List<String>> rows) {
    for (List<String> row : rows) {
      switch (row.get(0)) {
        case "domain" -> node("M", row.get(1)).watched = Watch.DOMAINS;
        case "sequence" -> hasSequences = true;
        case "cached" -> cachesSequences = true;
        case "text" -> shadowsText = true;
        case "restricted" -> restricted = true;
        case "mark" -> {}
        default -> addRelation(row.get(1), row.get(0).equals("guarded"));
      }
      marks.add((int) Long.parseLong(row.get(2)));
    }
    return this;
  }

  private void addRelation(String name, boolean guarded) {
    List<Relation> bearers =
        relations.computeIfAbsent(Use.MENTION.key(Names.hash(name)), key -> new ArrayList<>(1));
    Relation relation =
        bearers.stream()
            .filter(each -> each.name.equals(name))
            .findFirst()
            .orElseGet(() -> new Relation(name));
    if (relation.count++ == 0) {
      bearers.add(relation);
    }
    relation.guarded |= guarded;
  }

  /** Takes the rows of {@link CatalogQueries#definitions}. */
  public Schema definitions(List<List<String>> rows) {
    for (List<String> row : rows) {
      Node node = node(row.get(0), row.get(1));
      // It is printed as DDL, which is not what using it does.
      node.effects =
          node.effects.plus(
              CodeReader.readBody(row.get(2))
                  .effects()
                  .without(CallGraph.DDL)
                  .without(Effects.of(Effect.TEMPORARY)));
    }
    return this;
  }

  /** Takes the rows of {@link CatalogQueries#SETTING_READS}. */
  public Schema settingReads(List<List<String>> rows) {
    for (List<String> row : rows) {
      // The name is a stored constant: a length of four bytes, then its own, each as a number.
      String name =
          Arrays.stream(row.get(2).split(" "))
              .skip(Integer.BYTES)
              .map(number -> Character.toString(Integer.parseInt(number) & 0xff))
              .collect(joining())
              .toLowerCase(Locale.ROOT);
      if (name.equals(Reference.ANY) || SettingNames.isCustom(name)) {
        Node node = node(row.get(0), row.get(1));
        node.effects =
            node.effects.plus(Effects.of(new Reference(Reference.Kind.READS_SETTING, name)));
      }
    }
    return this;
  }

  /** Takes the rows of {@link CatalogQueries#LOCKERS}. */
  public Schema lockers(List<List<String>> rows) {
    rows.stream()
        .filter(row -> BuiltInNames.kindOfVolatile(row.get(2)) == BuiltInNames.Kind.WRITES)
        .forEach(row -> node(row.get(0), row.get(1)).locks = true);
    return this;
  }

  /** Takes the rows of {@link CatalogQueries#LINKS}. */
  public Schema links(List<List<String>> rows) {
    rows.forEach(row -> link(key(row.get(0), row.get(1)), key(row.get(2), row.get(3))));
    return this;
  }

  private void link(long user, long used) {
    nodes.computeIfAbsent(user, key -> new Node()).uses.add(used);
  }

  private Node node(String use, String name) {
    return nodes.computeIfAbsent(key(use, name), key -> new Node());
  }

  private static long key(String use, String name) {
    return Use.of(use).key(Names.hash(name));
  }

  @Nullable Node node(long key) {
    return nodes.get(key);
  }

  /** Those whose name is in this key, whatever its use. */
  List<Relation> relations(long key) {
    return requireNonNullElse(relations.get(Use.MENTION.insteadOf(key)), List.of());
  }

  Stream<Effects> allEffects() {
    return nodes.values().stream().map(node -> node.effects);
  }
}
