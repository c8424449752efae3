package dev.pgquiver.edge.dial;

/** What dialing has to tell. The calls come from any of the loops. */
public interface DialEvents {
  /** A line for the operator: an appliance has come, gone, or is reached another way. */
  void notice(String text);

  /** An appliance says that what it told of logins may no longer hold. */
  void grantsRevoked();

  void quicConnected();
}
