package dev.pgquiver.appliance.engine;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.pgquiver.core.config.Rule;
import java.util.Comparator;
import org.jspecify.annotations.Nullable;

/**
 * One switch that an operator has turned on or off for a pool. Of two for the same switch, the
 * later one holds, wherever and in whatever order they arrive.
 *
 * @param target the backend of a drain, or the name of a rule; else empty
 * @param stamp milliseconds since 1970, or more if its appliance had seen a later stamp
 * @param rule for a rule that is on
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record Control(
    String pool, Kind kind, String target, boolean on, long stamp, @Nullable Rule rule) {
  public enum Kind {
    PAUSE,
    /** A paused pool's connections are closed too. */
    RELEASE,
    DISABLE,
    DRAIN,
    RULE
  }

  static final Comparator<Control> BY_AGE =
      Comparator.comparingLong(Control::stamp)
          .thenComparing(Control::on)
          .thenComparing(control -> String.valueOf(control.rule));

  Control(String pool, Kind kind, String target, boolean on, long stamp) {
    this(pool, kind, target, on, stamp, null);
  }

  /** What follows from it without an operator, and so is the same on every appliance. */
  Control successor(String inPool, boolean staysOn) {
    return new Control(inPool, kind, target, staysOn, stamp + 1, staysOn ? rule : null);
  }

  String key() {
    return pool + "\0" + kind + "\0" + target;
  }
}
