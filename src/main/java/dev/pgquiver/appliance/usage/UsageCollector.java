package dev.pgquiver.appliance.usage;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.appliance.usage.UsageKey.By;
import dev.pgquiver.core.sql.Outline;
import dev.pgquiver.core.sql.Sql;
import io.netty.util.collection.LongObjectHashMap;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Takes the figures of one loop's sessions until they are fetched. Confined to that loop. */
public final class UsageCollector {
  private static final int MAX_TALLIES = 2_000;
  private static final int MAX_SLOW = 100;

  /** Where a session counts. It may keep one for as long as it likes. */
  public static final class Tally {
    private final List<UsageKey> keys;
    private @Nullable Figures figures;

    private Tally(UsageKey... keys) {
      this.keys = List.of(keys);
    }

    public String name() {
      return keys.get(0).name();
    }
  }

  /** The figures count under each of the keys. */
  public record Counted(List<UsageKey> keys, Figures figures) {}

  /** All since the last one. */
  public record Round(List<Counted> counted, List<SlowQuery> slow) {}

  private record Caller(String pool, String user, String application) {}

  private final LongObjectHashMap<Tally> statements = new LongObjectHashMap<>();
  private final Map<Caller, Tally> clients = new HashMap<>();
  private final List<Tally> touched = new ArrayList<>();
  private final List<SlowQuery> slow = new ArrayList<>();
  private int round;

  public Tally ofStatement(long poolId, String pool, Sql sql) {
    long others = poolId * 0x9e3779b97f4a7c15L;
    Tally tally = statements.get(others ^ sql.outline());
    if (tally != null) {
      return tally;
    }
    boolean full = statements.size() >= MAX_TALLIES;
    return statements.computeIfAbsent(
        full ? others : others ^ sql.outline(),
        key ->
            new Tally(new UsageKey(pool, By.STATEMENT, full ? UsageKey.OTHERS : Outline.of(sql))));
  }

  /** Ask again in each {@link #round}, since one may have had no room for this application. */
  public Tally ofClient(String pool, String user, String application) {
    Caller client = new Caller(pool, user, application);
    boolean full = clients.size() >= MAX_TALLIES && !clients.containsKey(client);
    return clients.computeIfAbsent(
        full ? new Caller(pool, user, UsageKey.OTHERS) : client,
        key ->
            new Tally(
                new UsageKey(pool, By.APPLICATION, key.application),
                new UsageKey(pool, By.USER, user)));
  }

  public Figures figuresOf(Tally tally) {
    Figures figures = tally.figures;
    if (figures == null) {
      figures = new Figures();
      tally.figures = figures;
      touched.add(tally);
    }
    return figures;
  }

  public void noteSlow(SlowQuery query) {
    if (slow.size() < MAX_SLOW) {
      slow.add(query);
    }
  }

  public int round() {
    return round;
  }

  public Round endRound() {
    Round ended =
        new Round(
            touched.stream()
                .map(tally -> new Counted(tally.keys, requireNonNull(tally.figures)))
                .toList(),
            List.copyOf(slow));
    touched.forEach(tally -> tally.figures = null);
    touched.clear();
    slow.clear();
    if (statements.size() >= MAX_TALLIES) {
      statements.clear();
    }
    if (clients.size() >= MAX_TALLIES) {
      clients.clear();
    }
    round++;
    return ended;
  }
}
