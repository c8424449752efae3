package dev.pgquiver.transport;

/** Something that the operator must mend before the program can start. The message is one line. */
public class SetupException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public SetupException(String message) {
    super(message);
  }

  public SetupException(String message, Throwable cause) {
    super(message, cause);
  }
}
