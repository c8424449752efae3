package dev.pgquiver.appliance.usage;

/** What a statement, an application or a user has cost. Not thread-safe. */
public final class Figures {
  public final Spread spread = new Spread();
  public long calls;
  public long errors;
  public long serverNanos;
  public long waitNanos;

  /** The calls that an edge answered from its cache. */
  public long hits;

  /** Those over QUIC, and the time that they took. */
  public long roundTrips;

  public long linkNanos;

  /** Figures as they are stored and sent. */
  public record Totals(
      UsageKey key,
      long calls,
      long errors,
      long serverNanos,
      long waitNanos,
      Spread.Counts spread,
      long hits,
      long roundTrips,
      long linkNanos) {
    public Figures figures() {
      Figures figures = new Figures();
      figures.calls = calls;
      figures.errors = errors;
      figures.serverNanos = serverNanos;
      figures.waitNanos = waitNanos;
      figures.hits = hits;
      figures.roundTrips = roundTrips;
      figures.linkNanos = linkNanos;
      figures.spread.add(spread);
      return figures;
    }
  }

  public Totals totals(UsageKey key) {
    return new Totals(
        key, calls, errors, serverNanos, waitNanos, spread.counts(), hits, roundTrips, linkNanos);
  }

  public void add(Figures other) {
    calls += other.calls;
    errors += other.errors;
    serverNanos += other.serverNanos;
    waitNanos += other.waitNanos;
    hits += other.hits;
    roundTrips += other.roundTrips;
    linkNanos += other.linkNanos;
    spread.add(other.spread);
  }
}
