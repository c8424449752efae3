package dev.pgquiver.appliance.engine;

import java.util.Comparator;

/**
 * One switch that an operator has turned on or off for a pool. Of two for the same switch, the
 * later one holds, wherever and in whatever order they arrive.
 *
 * @param backend for a drain; else empty
 * @param stamp milliseconds since 1970, or more if its appliance had seen a later stamp
 */
public record Control(String pool, Kind kind, String backend, boolean on, long stamp) {
  public enum Kind {
    PAUSE,
    /** A paused pool's connections are closed too. */
    RELEASE,
    DISABLE,
    DRAIN
  }

  static final Comparator<Control> BY_AGE =
      Comparator.comparingLong(Control::stamp).thenComparing(Control::on);

  String key() {
    return keyOf(pool, kind, backend);
  }

  static String keyOf(String pool, Kind kind, String backend) {
    return pool + "\0" + kind + "\0" + backend;
  }
}
