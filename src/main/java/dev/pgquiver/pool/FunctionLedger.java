package dev.pgquiver.pool;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Learns which stored functions leave state in a session. The server is inspected after the first
 * calls of each, and from then on only after those that were caught.
 */
public final class FunctionLedger {
  private static final int CALLS_TO_TRUST = 3;
  private static final int MAX_FUNCTIONS = 10_000;
  private static final int STATEFUL = -1;

  private final Map<String, Integer> cleanCalls = new ConcurrentHashMap<>();

  public boolean needsInspection(String function) {
    Integer clean = cleanCalls.get(function);
    return clean == null ? cleanCalls.size() < MAX_FUNCTIONS : clean < CALLS_TO_TRUST;
  }

  /** A function that is defined anew has to earn its trust again. */
  public void distrust(String function) {
    cleanCalls.computeIfPresent(function, (name, clean) -> Math.min(clean, 0));
  }

  public void record(String function, boolean leftState) {
    cleanCalls.merge(
        function,
        leftState ? STATEFUL : 1,
        (before, now) -> before == STATEFUL || leftState ? STATEFUL : before + 1);
  }
}
