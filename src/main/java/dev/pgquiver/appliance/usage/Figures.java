package dev.pgquiver.appliance.usage;

/** What a statement, an application or a user has cost. Not thread-safe. */
public final class Figures {
  public final Spread spread = new Spread();
  public long calls;
  public long errors;
  public long serverNanos;
  public long waitNanos;

  void add(Figures other) {
    calls += other.calls;
    errors += other.errors;
    serverNanos += other.serverNanos;
    waitNanos += other.waitNanos;
    spread.add(other.spread);
  }
}
