package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.frontend.SessionActivity;

/** An application, or a user if its sessions have no application name. */
public record Suspect(String name, boolean application) {
  public static Suspect of(String applicationName, String user) {
    return applicationName.isEmpty()
        ? new Suspect(user, false)
        : new Suspect(applicationName, true);
  }

  static Suspect of(SessionActivity session) {
    return of(session.applicationName(), session.user());
  }
}
