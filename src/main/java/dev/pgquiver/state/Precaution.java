package dev.pgquiver.state;

/** Work that a pool does ahead of need, for a while after one of its clients has needed it. */
public enum Precaution {
  /** Before a write, have the server forget another session's lastval and currval. */
  FORGET_SEQUENCES(256),
  /** Replace a server whose temp_buffers is fixed by the temporary tables that it has had. */
  REPLACE_SERVER(4);

  /** How many times it is taken for each time that it was needed. */
  public final int times;

  Precaution(int times) {
    this.times = times;
  }
}
