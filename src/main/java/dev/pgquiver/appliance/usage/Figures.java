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

  void add(Figures other) {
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
