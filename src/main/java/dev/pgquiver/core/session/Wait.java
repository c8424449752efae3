package dev.pgquiver.core.session;

/** What keeps a session from going on. */
public enum Wait {
  /** More bytes from the client. In every other case, reading them can wait. */
  CLIENT,
  SERVER,
  /** The answer to a command. */
  DRIVER,
  /** Room in an outlet. */
  ROOM,
  /** The session has ended. */
  NOTHING
}
