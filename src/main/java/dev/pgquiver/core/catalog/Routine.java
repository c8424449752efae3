package dev.pgquiver.core.catalog;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.sql.Code;
import dev.pgquiver.core.sql.CodeReader;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Interpreted;
import dev.pgquiver.core.sql.Literals;
import dev.pgquiver.core.sql.Names;
import dev.pgquiver.core.sql.Reference;
import dev.pgquiver.core.sql.SettingNames;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;

/**
 * One function, procedure or aggregate of the database's own.
 *
 * @param mark the transaction that wrote this version of it
 * @param quoted what its strings would do if a function that it calls ran them
 * @param hasSource whether it is written in SQL or a procedural language, and so can be replaced
 * @param vouched whether it is an extension's and not volatile, so that its dynamic SQL only reads
 * @param field whether it can be called as {@code row.name}
 * @param constant whether it takes no arguments
 */
record Routine(
    long oid,
    int mark,
    String name,
    Code code,
    Effects quoted,
    boolean hasSource,
    boolean vouched,
    boolean immutable,
    boolean field,
    boolean constant) {
  private static final Effects RUNS_TEXT = Effects.OPAQUE.plus(Effects.of(Effect.RUNS_TEXT));

  /** These triggers of contrib only change the row. */
  private static final Set<String> HARMLESS_LIBRARIES =
      Set.of("moddatetime", "insert_username", "autoinc");

  /** What these keep in a process, a query can find or no client can see. */
  private static final Set<String> TRANSPARENT_LIBRARIES =
      Set.of(
          "pg_trgm",
          "dblink",
          "postgres_fdw",
          "fuzzystrmatch",
          "tablefunc",
          "pgxml",
          "amcheck",
          "pg_visibility",
          "pageinspect",
          "pgstattuple",
          "pg_prewarm",
          "pg_buffercache",
          "pg_freespacemap",
          "pgrowlocks",
          "pg_stat_statements",
          "pg_walinspect",
          "pg_surgery",
          "pgcrypto",
          "uuid-ossp",
          "adminpack",
          "sslinfo",
          "file_fdw",
          "pg_cron");

  /** The value of code that uses these depends on the session, or on the moment. */
  private static final long[] VARYING =
      Stream.of(
              "current_setting",
              "show",
              "current_user",
              "session_user",
              "current_role",
              "user",
              "current_schema",
              "current_schemas",
              "now",
              "current_date",
              "current_time",
              "current_timestamp",
              "localtime",
              "localtimestamp",
              "clock_timestamp",
              "statement_timestamp",
              "transaction_timestamp",
              "random",
              "currval",
              "lastval",
              "nextval",
              "pg_has_role")
          .mapToLong(Names::hash)
          .sorted()
          .toArray();

  /** Takes a row of {@link CatalogQueries#functions}. */
  static Routine of(List<String> row) {
    String name = row.get(2);
    String language = row.get(3);
    String traits = row.get(4);
    String source = row.get(5);
    boolean compiled = language.equals("c") || language.equals("internal");
    boolean readable = language.equals("sql") || language.equals("plpgsql");
    boolean vouched = readable && traits.contains("extension") && !traits.contains("volatile");
    Code code =
        readable
            ? CodeReader.readBody(source, List.of(row.get(6).split(" ")))
            : Code.NONE.with(
                compiled
                    ? ofCompiled(name, source, traits)
                    : Interpreted.effectsOf(language, source, traits.contains("immutable")));
    Effects own =
        vouched && code.effects().has(Effect.OPAQUE)
            ? code.effects().onlyCustomSettings()
            : code.effects();
    for (String setting : row.get(7).toLowerCase(Locale.ROOT).split(" ")) {
      own =
          setting.equals("seed")
              ? own.plus(Effects.of(Effect.SEEDS_RANDOM))
              : SettingNames.isCustom(setting)
                  ? own.plus(Effects.of(new Reference(Reference.Kind.DEFINES_SETTING, setting)))
                  : own;
    }
    return new Routine(
        Long.parseLong(row.get(0)),
        (int) Long.parseLong(row.get(1)),
        name,
        code.with(own),
        readable ? quotedIn(source) : Effects.NONE,
        !compiled,
        vouched,
        traits.contains("immutable"),
        traits.contains("field"),
        traits.contains("generator"));
  }

  private static Effects ofCompiled(String name, String path, String traits) {
    String library = path.substring(path.lastIndexOf('/') + 1);
    // It is declared immutable, and switches a mode of its library.
    if (name.equals("isn_weak")) {
      return Effects.of(Effect.EXTENSION_MEMORY);
    }
    if (traits.contains("aggregate")
        || traits.contains("immutable")
        || HARMLESS_LIBRARIES.contains(library)) {
      return Effects.NONE;
    }
    // A function that makes rows of a text, as crosstab does, may be running it.
    Effects effects = traits.contains("query") ? RUNS_TEXT : Effects.NONE;
    // C code that is safe in a parallel worker cannot change its session.
    if (!traits.contains("volatile") || traits.contains("parallel")) {
      return effects;
    }
    if (name.startsWith("dblink_connect")) {
      return Effects.of(Effect.BINDS_CONNECTION);
    }
    // A trigger, or a generator of values, is given nothing of the session to keep.
    boolean keeps = !traits.contains("generator") && !TRANSPARENT_LIBRARIES.contains(library);
    return effects
        .plus(Effects.OPAQUE)
        .plus(keeps ? Effects.of(Effect.EXTENSION_MEMORY) : Effects.NONE);
  }

  /** Asking the server finds all else that such strings could leave. */
  private static Effects quotedIn(String source) {
    return !source.toLowerCase(Locale.ROOT).contains("set")
        ? Effects.NONE
        : new Literals(source.getBytes(UTF_8), Dialect.STANDARD)
            .values().stream()
                .map(value -> Literals.asCode(value, false).effects())
                .reduce(Effects.NONE, Effects::plus);
  }

  /** Whether its own words can give another value for the same arguments. */
  boolean varies() {
    return code.mentionsAny(VARYING)
        || code.relations().length > 0
        || code.effects().has(Effect.OPAQUE);
  }
}
