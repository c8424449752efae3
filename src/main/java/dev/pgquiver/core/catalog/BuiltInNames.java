package dev.pgquiver.core.catalog;

import dev.pgquiver.core.sql.Names;
import io.netty.util.collection.LongObjectHashMap;
import io.netty.util.collection.LongObjectMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** PostgreSQL's own functions, keywords and settings, which are the same in every database. */
final class BuiltInNames {
  static final BuiltInNames NONE = new BuiltInNames(List.of());

  enum Kind {
    READS,
    /** A replica cannot run it, but it takes no lock. */
    SETS,
    WRITES
  }

  private final LongObjectMap<Kind> callable = new LongObjectHashMap<>();
  private final Set<String> privileged = new HashSet<>();

  /** Takes the rows of {@link CatalogQueries#BUILT_INS}. */
  BuiltInNames(List<List<String>> rows) {
    Stream.of(
            "elsif", "elseif", "while", "perform", "assert", "query", "return", "reverse", "raise",
            "exit")
        .forEach(word -> callable.put(Names.hash(word), Kind.READS));
    for (List<String> row : rows) {
      String name = row.get(1);
      if (row.get(0).equals("setting")) {
        privileged.add(name.toLowerCase(Locale.ROOT));
      } else if (!row.get(0).equals("reads")) {
        callable.put(Names.hash(name), kindOfVolatile(name));
      } else if (!callable.containsKey(Names.hash(name))) {
        callable.put(Names.hash(name), Kind.READS);
      }
    }
  }

  /** Of a function that is marked volatile or unsafe. A replica can run some all the same. */
  static Kind kindOfVolatile(String function) {
    return switch (function) {
      case "random",
          "random_normal",
          "clock_timestamp",
          "timeofday",
          "gen_random_uuid",
          "uuidv4",
          "uuidv7",
          "pg_sleep",
          "pg_is_in_recovery",
          "current_schema",
          "current_schemas" ->
          Kind.READS;
      case "set_config" -> Kind.SETS;
      default -> Kind.WRITES;
    };
  }

  @Nullable Kind kindOf(long name) {
    return callable.get(name);
  }

  /** Whether setting this takes a superuser's rights. */
  boolean isPrivileged(String setting) {
    return privileged.contains(setting);
  }
}
