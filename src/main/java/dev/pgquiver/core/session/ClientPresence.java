package dev.pgquiver.core.session;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

/** Whether a client is still there and, if not, how long its last messages may run. */
final class ClientPresence {
  /** How long the last statements of a client that vanished may go on. */
  static final long GRACE_MS = 1_000;

  private boolean connected = true;
  private boolean vanished;
  private long vanishedAt;

  boolean isConnected() {
    return connected;
  }

  /** The client's last messages end in Terminate, so they all run. */
  void noteGoodbye() {
    connected = false;
  }

  void noteVanished(long now) {
    connected = false;
    vanished = true;
    vanishedAt = now;
  }

  boolean isOverdue(long now) {
    return vanished && now - vanishedAt >= MILLISECONDS.toNanos(GRACE_MS);
  }
}
