package dev.pgquiver.appliance.backend;

/**
 * For how long this appliance may act on what the others have told it. One that is alone needs no
 * lease. Any thread may use it.
 */
public final class FleetLease {
  private volatile boolean needed;
  private volatile long inTouchUntil;
  private volatile long awakeUntil;

  /** Whether it has heard of all DDL that has run through other appliances. */
  public boolean isInTouch() {
    return !needed || System.nanoTime() - inTouchUntil < 0;
  }

  /**
   * False after the process has stood still, until it has asked what it missed, such as a pause.
   */
  public boolean isAwake(long now) {
    return !needed || now - awakeUntil < 0;
  }

  public void extend(long inTouch, long awake) {
    inTouchUntil = inTouch;
    awakeUntil = awake;
    needed = true;
  }
}
