package dev.pgquiver.appliance.rules;

import dev.pgquiver.core.config.Rule;
import dev.pgquiver.core.protocol.PgError;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.concurrent.atomic.LongAdder;

/** A rule in force on this appliance, with its counts. Any thread may use it. */
public final class ActiveRule {
  public final String pool;
  public final String name;

  /** A limit's turns to have a server. A transaction takes one before it asks for that. */
  public final Turns servers = new Turns();

  /**
   * Its turns to run the statement that it names. One that comes later in a transaction has a
   * server already, and must not wait for sessions that have none yet.
   */
  public final Turns runs = new Turns();

  /** The statements that it has denied, or the times that it has made a client wait. */
  public final LongAdder matched = new LongAdder();

  volatile Rule rule;

  ActiveRule(String pool, String name, Rule rule) {
    this.pool = pool;
    this.name = name;
    this.rule = rule;
  }

  public Rule rule() {
    return rule;
  }

  /** This appliance's share of the limit. */
  public void setLimit(int share) {
    servers.setLimit(share);
    runs.setLimit(share);
  }

  /** The sessions that had their servers before it have been counted. */
  public void open() {
    servers.open();
    runs.open();
  }

  /** How much of the limit is in use here. */
  public int used() {
    return (rule.statement() == null ? servers : runs).held();
  }

  public int waiting() {
    return servers.waiting() + runs.waiting();
  }

  public int demand() {
    return servers.held() + servers.waiting();
  }

  public boolean concernsUser(String user) {
    return rule.user() == null || user.equals(rule.user());
  }

  public boolean concerns(String user, String application) {
    return concernsUser(user)
        && (rule.applicationName() == null || application.equals(rule.applicationName()));
  }

  public PgError denial() {
    Instant until = rule.expiresAt();
    return PgError.error(
        "42501",
        "%s denies this statement%s; ask the pool's operator to lift it"
            .formatted(
                this, until == null ? "" : " until " + until.truncatedTo(ChronoUnit.SECONDS)));
  }

  /** {@code reason} says why the client does not wait any longer. */
  public PgError overLimit(String reason) {
    return PgError.error(
        PgError.TOO_MANY_CONNECTIONS,
        "%s has this %s, and %s; try again, or ask the pool's operator to lift it"
            .formatted(this, rule.effect(), reason));
  }

  @Override
  public String toString() {
    return "rule \"" + name + "\" of pool \"" + pool + "\"";
  }
}
