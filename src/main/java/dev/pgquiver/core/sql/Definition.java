package dev.pgquiver.core.sql;

import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What a CREATE, ALTER or DROP does.
 *
 * @param runs whether its expressions may be evaluated now, not only stored
 * @param links whether other statements may later run what it mentions
 * @param hasBody whether its strings are code
 */
record Definition(Effects effects, boolean runs, boolean links, boolean hasBody) {
  private static final Set<String> MODIFIERS =
      Set.of(
          "or",
          "replace",
          "global",
          "local",
          "temp",
          "temporary",
          "unlogged",
          "unique",
          "recursive",
          "constraint",
          "trusted",
          "procedural",
          "default");
  private static final Set<String> FIRING =
      Set.of(
          "create",
          "alter",
          "drop",
          "comment",
          "grant",
          "revoke",
          "security",
          "refresh",
          "import",
          "reindex",
          "reassign");

  private static final Effects SCHEMA = Effects.of(Effect.CHANGES_SCHEMA);
  private static final Effects CODE = Effects.of(Effect.CHANGES_SCHEMA, Effect.CHANGES_EFFECTS);

  /** Null for any other statement. */
  static @Nullable Definition of(String verb, Tokens tokens, int from, int to) {
    if (verb.equals("drop")) {
      Effects releases = Effects.of(Effect.RELEASES);
      return new Definition(
          namesTemporary(tokens, from + 2) ? releases : releases.plus(SCHEMA), false, false, false);
    }
    if (!verb.equals("create") && !verb.equals("alter")) {
      return null;
    }
    int at = from + 1;
    boolean temporary = false;
    for (; at < to && MODIFIERS.contains(tokens.word(at)); at++) {
      temporary |= tokens.word(at).startsWith("temp");
    }
    temporary |= namesTemporary(tokens, at + 1);
    // With pg_temp first in the search path, anything that is created is temporary.
    Effects own = verb.equals("create") ? Effects.of(Effect.TEMPORARY) : Effects.NONE;
    return switch (tokens.word(at)) {
      case "function", "procedure", "routine" ->
          new Definition(temporary ? own : CODE.plus(own), false, true, true);
      case "aggregate", "operator", "cast", "event" ->
          new Definition(CODE.plus(own), false, true, false);
      case "extension" -> new Definition(CODE, false, false, false);
      case "view", "trigger", "rule", "policy" ->
          new Definition(temporary ? own : SCHEMA.plus(own), false, true, false);
      case "index" -> new Definition(SCHEMA, true, false, false);
      case "role", "user", "database" ->
          new Definition(
              verb.equals("alter") && setsDefaults(tokens, at, to)
                  ? Effects.of(Effect.CHANGES_DEFAULTS, Effect.CHANGES_RIGHTS)
                  : Effects.of(Effect.CHANGES_RIGHTS),
              false,
              false,
              false);
      default -> new Definition(temporary ? own : SCHEMA.plus(own), true, !temporary, false);
    };
  }

  /** Whether a command that starts with this word can fire an event trigger. */
  static boolean firesEventTriggers(String verb) {
    return FIRING.contains(verb);
  }

  /** The database that a statement waits to have to itself, if there is one. */
  static @Nullable String vacated(String verb, Tokens tokens, int from, int to) {
    if (!tokens.is(from + 1, "database")) {
      return null;
    }
    int name = verb.equals("drop") && tokens.are(from + 2, "if", "exists") ? from + 4 : from + 2;
    if (verb.equals("create")) {
      int option =
          IntStream.range(name + 1, to)
              .filter(at -> tokens.is(at, "template"))
              .findFirst()
              .orElse(to);
      int value = option + (tokens.is(option + 1, '=') ? 2 : 1);
      return value >= to || tokens.is(value, "default") ? "template1" : tokens.value(value);
    }
    boolean moves = tokens.is(name + 1, "rename") || tokens.are(name + 1, "set", "tablespace");
    return verb.equals("drop") || (verb.equals("alter") && moves) ? tokens.value(name) : null;
  }

  private static boolean setsDefaults(Tokens tokens, int from, int to) {
    return IntStream.range(from, to).anyMatch(at -> tokens.is(at, "set") || tokens.is(at, "reset"));
  }

  private static boolean namesTemporary(Tokens tokens, int name) {
    return tokens.names(tokens.are(name, "if", "exists") ? name + 2 : name, "pg_temp");
  }
}
