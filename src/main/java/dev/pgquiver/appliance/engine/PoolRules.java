package dev.pgquiver.appliance.engine;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Rule;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Makes, lifts and counts the rules on this appliance. They travel with the other controls. */
public final class PoolRules {
  private static final int MAX_IN_POOL = 100;
  private static final int MAX_IN_ALL = 2_000;
  private static final int CONFIRM_SECONDS = 6;

  /**
   * A rule in force.
   *
   * @param matched the statements that it has denied, or the times that it has made a client wait
   * @param servers those that a limit's clients have now
   */
  public record Counted(
      String pool, String name, Rule rule, long matched, int servers, int waiting) {
    /** As two appliances see it. */
    public Counted plus(Counted other) {
      return new Counted(
          pool,
          name,
          rule,
          matched + other.matched,
          servers + other.servers,
          waiting + other.waiting);
    }
  }

  private final Pools pools;

  private final Journal journal;

  PoolRules(Pools pools, Journal journal) {
    this.pools = pools;

    this.journal = journal;
  }

  public List<Counted> all() {
    return pools.rules.all().stream()
        .map(
            each ->
                new Counted(
                    each.pool,
                    each.name,
                    each.rule(),
                    each.matched.sum(),
                    each.used(),
                    each.waiting()))
        .toList();
  }

  public Optional<Rule> find(String pool, String name) {
    return all().stream()
        .filter(each -> each.pool.equals(pool) && each.name.equals(name))
        .map(Counted::rule)
        .findAny();
  }

  /** The rule must have been checked. */
  public void put(String pool, String name, Rule rule) {
    pools.changeControls(
        now -> {
          if (find(pool, name).isEmpty()) {
            requireRoom(pool);
          }
          return with(now, pool, name, rule);
        });
  }

  private void requireRoom(String pool) {
    List<Counted> all = all();
    if (all.size() >= MAX_IN_ALL
        || all.stream().filter(each -> each.pool.equals(pool)).count() >= MAX_IN_POOL) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "a pool can have %d rules, and all pools %d; lift some first"
              .formatted(MAX_IN_POOL, MAX_IN_ALL));
    }
  }

  public void lift(String pool, String name) {
    if (find(pool, name).isEmpty()) {
      throw Refusal.noSuch("rule", name);
    }
    pools.changeControls(now -> with(now, pool, name, null));
  }

  private static Controls with(Controls now, String pool, String name, @Nullable Rule rule) {
    return now.merge(
        new Controls(
            List.of(
                new Control(pool, Control.Kind.RULE, name, rule != null, now.nextStamp(), rule))));
  }

  /** Returns when the sessions and the edges follow the rules that are in force. */
  public void awaitEffect() {
    pools.rulesFollowed().copy().completeOnTimeout(null, CONFIRM_SECONDS, SECONDS).join();
  }

  /** Call it ten times a second. */
  void liftExpired() {
    Instant time = Instant.now();
    if (pools.rules.all().stream().noneMatch(each -> each.rule().hasExpired(time))) {
      return;
    }
    List<Control> expired = new ArrayList<>();
    pools.changeControls(
        now -> {
          now.all().stream()
              .filter(each -> each.rule() != null && each.rule().hasExpired(time))
              .forEach(expired::add);
          return now.merge(
              new Controls(
                  expired.stream().map(each -> each.successor(each.pool(), false)).toList()));
        });
    for (Control each : expired) {
      journal.note(
          Event.about(each.pool(), "rule " + each.target(), "rule.expire", Event.Outcome.OK, null));
    }
  }
}
