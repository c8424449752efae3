package dev.pgquiver.pool;

/** What a pool's sessions have done. Each loop writes its own, and readers add them up. */
public final class Traffic {
  public final Histogram waits = new Histogram();
  public final Histogram queries = new Histogram();
  public final Histogram transactions = new Histogram();
  public long bytesReceived;
  public long bytesSent;
  public long clientParses;
  public long serverParses;
  public long binds;

  /** Errors that servers sent. */
  public long serverErrors;

  /** Errors that the pooler raised: limits, timeouts and lost servers. */
  public long poolerErrors;

  public long pins;

  /** Adds other counts to these, or with a sign of -1 takes them away. */
  public Traffic add(Traffic other, int sign) {
    waits.add(other.waits, sign);
    queries.add(other.queries, sign);
    transactions.add(other.transactions, sign);
    bytesReceived += sign * other.bytesReceived;
    bytesSent += sign * other.bytesSent;
    clientParses += sign * other.clientParses;
    serverParses += sign * other.serverParses;
    binds += sign * other.binds;
    serverErrors += sign * other.serverErrors;
    poolerErrors += sign * other.poolerErrors;
    pins += sign * other.pins;
    return this;
  }
}
