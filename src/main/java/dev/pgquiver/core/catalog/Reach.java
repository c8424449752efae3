package dev.pgquiver.core.catalog;

import dev.pgquiver.core.sql.Effects;

/**
 * All that a statement or a name does, by itself and through what it uses.
 *
 * @param locks whether it may write, or take a lock that a reader does not
 * @param inserts whether it is likely to advance a sequence. It may be wrong either way.
 */
public record Reach(Effects effects, boolean locks, boolean inserts, Watch watch) {
  public static final Reach NONE = new Reach(Effects.NONE, false, false, Watch.NONE);

  public Reach plus(Reach other) {
    if (other == NONE || other == this) {
      return this;
    }
    return this == NONE
        ? other
        : new Reach(
            effects.plus(other.effects),
            locks || other.locks,
            inserts || other.inserts,
            watch.plus(other.watch));
  }

  public Reach plus(Effects more) {
    return with(effects.plus(more));
  }

  Reach plus(Watch more) {
    return with(watch.plus(more));
  }

  public Reach with(Effects others) {
    return others == effects ? this : new Reach(others, locks, inserts, watch);
  }

  Reach with(Watch other) {
    return other == watch ? this : new Reach(effects, locks, inserts, other);
  }
}
