package dev.pgquiver.core.readcache;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Transactions as PostgreSQL ends them: first in the log, and later for other sessions. */
final class ModelServer {
  static final int TABLES = 3;

  /** Gives one table its next value. */
  record Write(long xid, int table, int value) {}

  final List<Write> log = new ArrayList<>();

  /** For each table, when each of its values became visible. */
  final List<List<Long>> visibleAt = new ArrayList<>();

  private final Set<Long> running = new TreeSet<>();
  private final Set<Integer> locked = new HashSet<>();

  /** The lower half of the ids wraps round during a run. */
  private long nextXid = (1L << 32) - 50;

  private long lastEnded = nextXid - 1;

  ModelServer() {
    IntStream.range(0, TABLES).forEach(table -> visibleAt.add(new ArrayList<>(List.of(0L))));
  }

  static ReadMap map() {
    List<List<String>> rows = new ArrayList<>();
    rows.add(List.of("version", "", "v1"));
    rows.add(List.of("publication", "", ""));
    IntStream.range(0, TABLES)
        .forEach(
            table -> rows.add(List.of("table", "t" + table, "" + table, "t" + table, "listed")));
    return new ReadMap("cached", rows);
  }

  int read(int table) {
    return visibleAt.get(table).size() - 1;
  }

  /** Null while another has the row's lock. */
  Write begin(int table) {
    if (!locked.add(table)) {
      return null;
    }
    running.add(nextXid);
    return new Write(nextXid++, table, read(table) + 1);
  }

  void end(Write write, long now) {
    visibleAt.get(write.table).add(now);
    locked.remove(write.table);
    running.remove(write.xid);
    lastEnded = Math.max(lastEnded, write.xid);
  }

  long emptyTransaction() {
    lastEnded = nextXid;
    return nextXid++;
  }

  Visibility snapshot() {
    long xmax = lastEnded + 1;
    Set<Long> below = running.stream().filter(xid -> xid < xmax).collect(Collectors.toSet());
    return new Visibility(below.stream().min(Long::compare).orElse(xmax), xmax, below);
  }
}
