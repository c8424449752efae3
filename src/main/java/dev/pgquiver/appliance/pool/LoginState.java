package dev.pgquiver.appliance.pool;

import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.Settings;

/**
 * What one login has left in its session.
 *
 * @param reported the server's greeting
 * @param triggered the settings that a login trigger has made, and that can be made again
 */
record LoginState(LoginDefaults defaults, Reported reported, Trigger trigger, Settings triggered) {
  /** What is known of the database's login triggers. */
  enum Trigger {
    NONE,
    /** All that they left is in {@code triggered}. */
    READ,
    /** They may have left more, which only another login brings back. */
    OPAQUE,
    /** What they leave is one login's own, such as a temporary table or a number drawn for it. */
    PRIVATE
  }

  LoginState with(LoginDefaults shared) {
    return new LoginState(shared, reported, trigger, triggered);
  }
}
