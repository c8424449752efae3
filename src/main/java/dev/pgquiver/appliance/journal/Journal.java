package dev.pgquiver.appliance.journal;

/** Where the engine says what has happened. Event loops call it, so it never waits. */
public interface Journal {
  void note(Event event);

  /** For the log alone. */
  void log(String line);
}
