package dev.pgquiver.admin.audit;

import dev.pgquiver.appliance.journal.Event;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * An operator's action while it is under way on this thread. Whatever carries it out can say what
 * it touched, and whatever began it records it.
 */
public final class AuditEntry {

  private static final ThreadLocal<@Nullable AuditEntry> CURRENT = new ThreadLocal<>();

  private final String actor;
  private final String address;
  private String action;
  private Collection<String> pools = List.of();
  private String thing = "";
  private @Nullable String detail;
  private Map<String, String> changes = Map.of();
  private boolean minor;
  private boolean recorded;
  private Event.Outcome outcome = Event.Outcome.OK;

  private AuditEntry(String actor, String address, String action) {
    this.actor = actor;
    this.address = address;
    this.action = action;
  }

  /** Must be followed by {@link #end}. */
  public static AuditEntry begin(String actor, String address, String action) {
    AuditEntry entry = new AuditEntry(actor, address, action);
    CURRENT.set(entry);
    return entry;
  }

  public static Optional<AuditEntry> current() {
    return Optional.ofNullable(CURRENT.get());
  }

  public AuditEntry in(Collection<String> touched) {
    pools = touched;
    return this;
  }

  /** Such as "session 7". Without one, the target is each pool, or else the appliance. */
  public AuditEntry on(String touched) {
    thing = touched;
    return this;
  }

  public AuditEntry with(String words) {
    detail = words;
    return this;
  }

  /** Adds to the detail. */
  public AuditEntry also(String words) {
    return with(detail == null ? words : detail + "; " + words);
  }

  /**
   * Each pool's event tells of that pool alone, since a token may be limited to it. The empty name
   * stands for what is in no pool.
   */
  public void changed(Map<String, String> byPool, String summary) {
    changes = byPool;
    in(byPool.keySet()).with(summary);
  }

  /** What each of these pools' events has after the detail. */
  public void inEach(Map<String, String> byPool) {
    changes = byPool;
  }

  /** Anyone may do it, so it must not push others' actions out of the store. */
  public void markMinor() {
    minor = true;
  }

  /** It only says what would happen. */
  public void markDry() {
    action += ".dry_run";
  }

  public void fail(Event.Outcome how, @Nullable String why) {
    if (outcome == Event.Outcome.OK) {
      outcome = how;
      detail = why;
    }
  }

  public void end(EventLog log) {
    CURRENT.remove();
    record(log);
  }

  /**
   * For an action that is in force and goes on to wait for its effect. How that wait ends does not
   * change the event.
   */
  public void record(EventLog log) {
    if (recorded) {
      return;
    }
    recorded = true;
    List<Event> events = (pools.isEmpty() ? List.of("") : pools).stream().map(this::event).toList();
    if (minor || outcome == Event.Outcome.REFUSED) {
      events.forEach(log::note);
    } else {
      log.record(events);
    }
  }

  private Event event(String pool) {
    String place = pool.isEmpty() ? "" : "pool " + pool;
    String target = thing.isEmpty() || place.isEmpty() ? thing + place : thing + " of " + place;
    return new Event(
        actor,
        address.isEmpty() ? null : address,
        action,
        pool.isEmpty() ? null : pool,
        target.isEmpty() ? "the appliance" : target,
        outcome,
        changes.containsKey(pool) ? detail + ": " + changes.get(pool) : detail);
  }
}
