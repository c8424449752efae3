package dev.pgquiver.core.protocol;

/** The message types that the ALPN {@code pgquiver/1} adds. docs/protocol.md defines them. */
public final class EdgeProtocol {
  public static final String ALPN = "pgquiver/1";

  /** Marks the nonces that edges make, so that no other exchange can be passed off as theirs. */
  public static final String NONCE_MARK = ".edge.";

  /** An edge gives up a handshake after this long, so early data is never older. */
  public static final int HANDSHAKE_LIMIT_MS = 3_000;

  /** The protocol option that gives the pid with which an edge greets its client. */
  public static final String PID_OPTION = "_pq_.pgquiver_pid";

  /** The protocol option that gives the rest of that client's cancel key. */
  public static final String SECRET_OPTION = "_pq_.pgquiver_secret";

  /** The protocol option by which an appliance tells an edge from one that is too old for it. */
  public static final String ANSWERS_OPTION = "_pq_.pgquiver_answers";

  /** That option's value from an edge that has a read cache. */
  public static final String ANSWERS_WITH_CACHE = "2";

  /** The protocol options that give an {@link EdgeInfo}, and the application's address. */
  public static final String EDGE_OPTION = "_pq_.pgquiver_edge";

  public static final String ADDRESS_OPTION = "_pq_.pgquiver_address";

  /** The bits of an Options message. */
  public static final int MAY_ANSWER_BEGIN = 1;

  public static final int MAY_ANSWER = 2;

  /** How long an edge may use descriptions without hearing from the appliance. */
  public static final int LEASE_MS = 3_000;

  public static final int MAX_ANSWERED = 64 * 1024;
  public static final int MAX_STATE = 32 << 20;

  // Appliance to edge, on a session's stream.
  public static final char GRANT = 'g';
  public static final char OPTIONS = 'o';
  public static final char BEGIN_STATEMENT = 'b';
  public static final char NO_READY = 'k';
  public static final char SUMMARY = 'u';
  public static final char STATEMENT = 'q';
  public static final char TERMS = 'j';
  public static final char MARK = 'w';
  public static final char STAMP = 'y';

  /** Also on the control stream, where the edge confirms it. */
  public static final char END_EPOCH = 'e';

  public static final char PLEASE_MOVE = 'm';
  public static final char STATE = 'x';

  // Edge to appliance, on a session's stream.
  public static final char ANSWERED_BEGIN = 'b';
  public static final char MOVE = 'm';
  public static final char ANSWERED = 'a';
  public static final char HITS = 'h';
  public static final char RESTORE = 'x';

  // On the control stream.
  public static final char HELLO = 'h';
  public static final char IDENTITY = 'i';
  public static final char NAME = 'n';
  public static final char TICKET = 't';
  public static final char FORGET_GRANTS = 'f';
  public static final char DRAINING = 'd';
  public static final char RETIRE = 'r';
  public static final char PING = 'p';
  public static final char LEASE = 'l';
  public static final char NO_POOLS = 'u';
  public static final char HAS_POOLS = 'c';
  public static final char WATCH = 'w';
  public static final char NEWS = 'y';

  private EdgeProtocol() {}

  /** As {@link ClientMessages#maxLength}, for a stream that an edge opened. */
  public static int maxLength(char type) {
    return switch (type) {
      case ANSWERED_BEGIN, MOVE -> Wire.MAX_SMALL_MESSAGE;
      case RESTORE -> MAX_STATE;
      case ANSWERED, HITS -> MAX_ANSWERED;
      default -> ClientMessages.maxLength(type);
    };
  }
}
