package dev.pgquiver.core.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.snakeyaml.engine.v2.api.DumpSettings;
import org.snakeyaml.engine.v2.api.LoadSettings;
import org.snakeyaml.engine.v2.api.lowlevel.Parse;
import org.snakeyaml.engine.v2.api.lowlevel.Present;
import org.snakeyaml.engine.v2.common.Anchor;
import org.snakeyaml.engine.v2.events.AliasEvent;
import org.snakeyaml.engine.v2.events.CollectionEndEvent;
import org.snakeyaml.engine.v2.events.CollectionStartEvent;
import org.snakeyaml.engine.v2.events.Event;
import org.snakeyaml.engine.v2.events.MappingEndEvent;
import org.snakeyaml.engine.v2.events.MappingStartEvent;
import org.snakeyaml.engine.v2.events.NodeEvent;
import org.snakeyaml.engine.v2.events.ScalarEvent;
import org.snakeyaml.engine.v2.events.SequenceEndEvent;
import org.snakeyaml.engine.v2.events.SequenceStartEvent;
import org.snakeyaml.engine.v2.exceptions.YamlEngineException;

/**
 * Writes out a YAML document's aliases, merges and rarer nulls, which Jackson would take for plain
 * text, and drops the top-level {@code x-} fields that hold their anchors.
 */
final class YamlAliases {
  private static final int MAX_DEPTH = 32;
  private static final long MAX_WEIGHT = 2L * Documents.MAX_BYTES;

  /** A mapping's children are its keys and values in turn. */
  private record Node(Event start, List<Node> children, long weight, int height) {
    String key() {
      return start instanceof ScalarEvent scalar ? scalar.getValue() : "";
    }
  }

  private final Iterator<Event> events;
  private final Map<Anchor, Node> anchors = new HashMap<>();
  private boolean changed;

  private YamlAliases(byte[] document) {
    events =
        new Parse(LoadSettings.builder().setCodePointLimit(Integer.MAX_VALUE).build())
            .parseInputStream(new ByteArrayInputStream(document))
            .iterator();
  }

  /** A document that has none, or is malformed, comes back as it is. */
  static byte[] expand(byte[] document) {
    YamlAliases reader = new YamlAliases(document);
    List<Event> expanded = new ArrayList<>();
    try {
      while (reader.events.hasNext()) {
        Event event = reader.events.next();
        write(
            event instanceof NodeEvent ? reader.read(event, 0) : new Node(event, List.of(), 0, 0),
            expanded);
      }
    } catch (YamlEngineException malformed) {
      // Jackson has the same parser, and says where.
      return document;
    }
    return reader.changed
        ? new Present(DumpSettings.builder().build())
            .emitToString(expanded.iterator())
            .getBytes(UTF_8)
        : document;
  }

  private Node read(Event start, int depth) {
    if (start instanceof AliasEvent alias) {
      changed = true;
      Node named = anchors.get(alias.getAlias());
      if (named == null) {
        throw wrong(
            start,
            "has an alias without an anchor before it; put a value that begins with * in quotes");
      }
      return named;
    }
    if (start instanceof ScalarEvent scalar
        && scalar.getTag().filter(tag -> tag.startsWith("!")).isPresent()) {
      throw wrong(
          start, "has a tag, which means nothing here; put a value that begins with ! in quotes");
    }
    if (start instanceof ScalarEvent scalar
        && scalar.isPlain()
        && scalar.getValue().matches("~|Null|NULL")) {
      changed = true;
      return read(
          new ScalarEvent(
              scalar.getAnchor(),
              Optional.empty(),
              scalar.getImplicit(),
              "null",
              scalar.getScalarStyle()),
          depth);
    }
    List<Node> children =
        start instanceof CollectionStartEvent ? readChildren(start, depth) : List.of();
    long weight =
        2
            + children.stream().mapToLong(Node::weight).sum()
            + (start instanceof ScalarEvent scalar ? scalar.getValue().length() : 0);
    if (weight > MAX_WEIGHT) {
      throw wrong(
          start, "is over " + (MAX_WEIGHT >> 20) + " MB with its aliases written out; use fewer");
    }
    int height = 1 + children.stream().mapToInt(Node::height).max().orElse(-1);
    if (height > MAX_DEPTH) {
      throw tooDeep(start);
    }
    Node node =
        new Node(
            start,
            start instanceof MappingStartEvent ? merge(children, depth) : children,
            weight,
            height);
    ((NodeEvent) start).getAnchor().ifPresent(anchor -> anchors.put(anchor, node));
    return node;
  }

  private List<Node> readChildren(Event start, int depth) {
    if (depth >= MAX_DEPTH) {
      throw tooDeep(start);
    }
    List<Node> children = new ArrayList<>();
    for (Event next = events.next(); !(next instanceof CollectionEndEvent); next = events.next()) {
      children.add(read(next, depth + 1));
    }
    return children;
  }

  /** A mapping's own fields hide those that it merges, and earlier merges hide later ones. */
  private List<Node> merge(List<Node> entries, int depth) {
    List<Node> fields = new ArrayList<>();
    List<Node> sources = new ArrayList<>();
    Set<String> names = new HashSet<>();
    for (int at = 0; at < entries.size(); at += 2) {
      Node key = entries.get(at);
      Node value = entries.get(at + 1);
      if (key.key().equals("<<") && ((ScalarEvent) key.start).isPlain()) {
        sources.addAll(value.start instanceof SequenceStartEvent ? value.children : List.of(value));
      } else if (depth > 0 || !key.key().startsWith("x-")) {
        names.add(key.key());
        fields.addAll(List.of(key, value));
      }
    }
    changed |= fields.size() < entries.size();
    for (Node source : sources) {
      if (!(source.start instanceof MappingStartEvent)) {
        throw wrong(
            source.start, "has a value that << cannot merge; give it a mapping, or a list of them");
      }
      for (int at = 0; at < source.children.size(); at += 2) {
        if (names.add(source.children.get(at).key())) {
          fields.addAll(source.children.subList(at, at + 2));
        }
      }
    }
    return fields;
  }

  private static void write(Node node, List<Event> out) {
    out.add(node.start);
    node.children.forEach(child -> write(child, out));
    if (node.start instanceof CollectionStartEvent) {
      out.add(
          node.start instanceof MappingStartEvent ? new MappingEndEvent() : new SequenceEndEvent());
    }
  }

  private static InvalidConfig tooDeep(Event at) {
    return wrong(at, "nests deeper than " + MAX_DEPTH + " levels");
  }

  private static InvalidConfig wrong(Event at, String what) {
    return new InvalidConfig(
        "",
        "the document"
            + at.getStartMark().map(mark -> ", at line " + (mark.getLine() + 1) + ", ").orElse(" ")
            + what);
  }
}
