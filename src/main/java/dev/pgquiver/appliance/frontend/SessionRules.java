package dev.pgquiver.appliance.frontend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.appliance.pool.Loan;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.PoolUser;
import dev.pgquiver.appliance.rules.ActiveRule;
import dev.pgquiver.appliance.rules.RuleSet;
import dev.pgquiver.appliance.rules.Turns;
import dev.pgquiver.core.config.Rule;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.session.RuleAccess;
import dev.pgquiver.core.sql.Sql;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Applies a pool's rules to one session, and keeps the turns that it holds. Confined to its loop.
 */
final class SessionRules implements RuleAccess {
  /** A client that waits with a server gives it up after so long, if others wait for one. */
  private static final long PATIENCE_NANOS = MILLISECONDS.toNanos(250);

  /** Such a wait can be part of a deadlock that PostgreSQL does not see, so it always ends. */
  private static final long LONGEST_WITH_SERVER_MS = 30_000;

  private record Turn(ActiveRule rule, Turns from) {}

  /** What it needs of its session. */
  interface Session {
    String application();

    /** The turn has come, after so long, or else the wait has ended in this error. */
    void turnAnswered(@Nullable PgError refusal, long waitedNanos);
  }

  private final Pool pool;
  private final PoolUser user;
  private final EventLoop loop;
  private final Session session;
  private RuleSet reviewed;
  private List<Turn> held = List.of();
  private @Nullable Place place;

  SessionRules(Pool pool, PoolUser user, EventLoop loop, Session session) {
    this.pool = pool;
    this.user = user;
    this.loop = loop;
    this.session = session;
    this.reviewed = pool.rules();
  }

  boolean isIdle() {
    return pool.rules() == RuleSet.NONE && place == null && held.isEmpty();
  }

  boolean isInLine() {
    return place != null;
  }

  private boolean concerns(ActiveRule rule) {
    return rule.concerns(user.name(), session.application());
  }

  @Override
  public @Nullable PgError denial(Sql sql) {
    for (ActiveRule rule : pool.rules().on(sql)) {
      if (rule.rule().denies() && concerns(rule)) {
        rule.matched.increment();
        return rule.denial();
      }
    }
    return null;
  }

  /** A rule for a statement alone needs no such care, as nobody gets a result of that to keep. */
  boolean deniesItAlone(boolean anyApplication) {
    for (ActiveRule each : pool.rules().all()) {
      Rule rule = each.rule();
      if (rule.denies()
          && (rule.user() != null || rule.applicationName() != null)
          && (anyApplication ? each.concernsUser(user.name()) : concerns(each))) {
        return true;
      }
    }
    return false;
  }

  /** In the set's order, so that two sessions never wait for each other's turns. */
  private List<ActiveRule> limitsOn(List<Sql> statements) {
    RuleSet rules = pool.rules();
    return rules.all().stream()
        .filter(
            rule ->
                limits(rule)
                    && (rule.rule().statement() == null
                        || statements.stream().anyMatch(sql -> rules.on(sql).contains(rule))))
        .toList();
  }

  private boolean limits(ActiveRule rule) {
    return !rule.rule().denies() && concerns(rule);
  }

  /** Whether any transaction of its own would have to wait for a turn. */
  boolean isAtItsLimit() {
    return !isIdle()
        && limitsOn(List.of()).stream()
            .anyMatch(
                rule -> !held.contains(new Turn(rule, rule.servers)) && !rule.servers.isFree());
  }

  @Override
  public boolean holdsBackTransaction(List<Sql> statements) {
    leaveLine();
    return !limitsOn(statements).stream()
        .allMatch(rule -> take(new Turn(rule, rule.servers), true));
  }

  @Override
  public boolean holdsBack(Sql sql, boolean mayQueue) {
    if (place != null) {
      return true;
    }
    for (ActiveRule rule : pool.rules().on(sql)) {
      if (limits(rule)) {
        seize(new Turn(rule, rule.servers));
        if (rule.rule().statement() != null && !take(new Turn(rule, rule.runs), mayQueue)) {
          return true;
        }
      }
    }
    return false;
  }

  /** Returns whether the session has it now. */
  private boolean take(Turn turn, boolean mayQueue) {
    if (held.contains(turn)) {
      return true;
    }
    Place wanted = mayQueue ? new Place(turn) : null;
    if (turn.from.take(wanted)) {
      hold(turn);
      return true;
    }
    if (wanted != null) {
      turn.rule.matched.increment();
      place = wanted;
      wanted.startClock();
    }
    return false;
  }

  private void seize(Turn turn) {
    if (!held.contains(turn)) {
      turn.from.seize();
      hold(turn);
    }
  }

  private void hold(Turn turn) {
    held = new ArrayList<>(held);
    held.add(turn);
  }

  private void giveBack(Predicate<ActiveRule> chosen) {
    if (!held.isEmpty()) {
      held.stream().filter(turn -> chosen.test(turn.rule)).forEach(turn -> turn.from.giveBack());
      held = held.stream().filter(turn -> !chosen.test(turn.rule)).toList();
    }
  }

  @Override
  public boolean leaveLine() {
    Place left = place;
    place = null;
    if (left != null) {
      left.turn.from.leave(left);
      left.stopClock();
    }
    return left != null;
  }

  @Override
  public void noteDone(boolean keepsServer) {
    leaveLine();
    giveBack(rule -> !keepsServer || rule.rule().statement() != null);
  }

  /** Follows a change of the rules. {@code running} is null unless the session has a server. */
  void review(@Nullable List<Sql> running) {
    RuleSet rules = pool.rules();
    if (rules == reviewed) {
      return;
    }
    reviewed = rules;
    giveBack(rule -> !rules.all().contains(rule));
    boolean waited = leaveLine();
    for (ActiveRule rule : running == null ? List.<ActiveRule>of() : limitsOn(running)) {
      seize(new Turn(rule, rule.servers));
      if (rule.rule().statement() != null) {
        seize(new Turn(rule, rule.runs));
      }
    }
    if (waited || rules.all().stream().anyMatch(this::concerns)) {
      session.turnAnswered(null, 0);
    }
  }

  /** Call it now and then while the session runs a transaction on this loan. */
  void yieldIfWanted(Loan loan, long now) {
    if (place != null && now - place.since > PATIENCE_NANOS && loan.isWanted()) {
      place.refuse("other clients need the server that this transaction holds while it waits");
    }
  }

  /** The session's place in one limit's line. */
  private final class Place implements Turns.Waiter {
    final Turn turn;
    final long since = System.nanoTime();
    private @Nullable Future<?> clock;

    Place(Turn turn) {
      this.turn = turn;
    }

    private boolean hasServer() {
      return turn.from == turn.rule.runs;
    }

    void startClock() {
      long own = user.timeouts().waitMs();
      long waitMs = own == 0 && hasServer() ? LONGEST_WITH_SERVER_MS : own;
      clock = waitMs == 0 ? null : loop.schedule(() -> timeOut(waitMs), waitMs, MILLISECONDS);
    }

    void stopClock() {
      if (clock != null) {
        clock.cancel(false);
      }
    }

    private void timeOut(long waitMs) {
      if (pool.isPaused() && !hasServer()) {
        startClock();
      } else {
        refuse("none has come free in " + Timeouts.inWords(waitMs));
      }
    }

    void refuse(String reason) {
      leaveLine();
      session.turnAnswered(turn.rule.overLimit(reason), 0);
    }

    @Override
    public void granted() {
      if (!loop.isShuttingDown()) {
        loop.execute(this::enter);
      }
    }

    private void enter() {
      if (place != this) {
        turn.from.giveBack();
        return;
      }
      leaveLine();
      hold(turn);
      session.turnAnswered(null, System.nanoTime() - since);
    }
  }
}
