package dev.pgquiver.core.sql;

import java.util.Arrays;

/**
 * Finds the names that stand where only a table or view can. It may miss one in an unusual place.
 */
final class RelationNames {
  private static final long FROM = Names.hash("from");
  private static final long JOIN = Names.hash("join");
  private static final long INTO = Names.hash("into");
  private static final long UPDATE = Names.hash("update");
  private static final long TABLE = Names.hash("table");
  private static final long COPY = Names.hash("copy");
  private static final long AS = Names.hash("as");
  private static final int MAX_NAMES = 64;
  private static final long[] NONE = {};

  private long[] found = NONE;

  /** The names that WITH gives to queries. */
  private long[] queries = NONE;

  /** Takes each name of a text, with its number. */
  void see(Tokens code, int at, long name) {
    if (name == AS) {
      noteQuery(code, at);
    } else if (name == FROM
        ? !code.is(at - 1, "distinct") && !code.is(at - 3, "extract") && !code.is(at + 1, "stdin")
        : name == JOIN || name == TABLE) {
      for (int next = at; next == at || code.is(next, ','); ) {
        next = afterAlias(code, add(code, next + 1, false));
      }
    } else if (name == INTO
        ? code.is(at - 1, "insert") || code.is(at - 1, "merge")
        : name == UPDATE
            ? !code.is(at - 1, "for") && !code.is(at - 1, "key") && !code.is(at - 1, "do")
            : name == COPY && (at == 0 || code.is(at - 1, ';'))) {
      add(code, at + 1, true);
    }
  }

  private void noteQuery(Tokens code, int as) {
    if (code.is(as + 1, '(') || code.is(as + 1, "not") || code.is(as + 1, "materialized")) {
      int name = as - 1;
      while (code.is(as - 1, ')')
          && name > Math.max(0, as - 2 * MAX_NAMES)
          && !code.is(name + 1, '(')) {
        name--;
      }
      queries = code.isName(name) ? with(queries, code.hash(name)) : queries;
    }
  }

  /** Returns the token after the name. */
  private int add(Tokens code, int start, boolean mayListColumns) {
    int at = code.is(start, "only") || code.is(start, "lateral") ? start + 1 : start;
    while (code.is(at + 1, '.')) {
      at += 2;
    }
    if (code.isName(at) && (mayListColumns || !code.is(at + 1, '('))) {
      found = with(found, code.hash(at));
    }
    return at + 1;
  }

  private static int afterAlias(Tokens code, int at) {
    int alias = code.is(at, "as") ? at + 1 : at;
    return code.isName(alias) ? alias + 1 : alias;
  }

  private static long[] with(long[] names, long name) {
    if (names.length == MAX_NAMES || contains(names, name)) {
      return names;
    }
    long[] more = Arrays.copyOf(names, names.length + 1);
    more[names.length] = name;
    return more;
  }

  private static boolean contains(long[] names, long wanted) {
    for (long name : names) {
      if (name == wanted) {
        return true;
      }
    }
    return false;
  }

  long[] all() {
    return queries.length == 0
        ? found
        : Arrays.stream(found).filter(name -> !contains(queries, name)).toArray();
  }
}
