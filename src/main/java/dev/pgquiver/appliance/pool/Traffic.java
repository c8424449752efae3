package dev.pgquiver.appliance.pool;

import dev.pgquiver.core.earlyreply.RequestKind;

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

  /** Batches that ended in an error on a server, and those that got none. */
  public long failedQueries;

  public long refusedQueries;

  public long pins;

  /** Round trips, by the position of their {@link RequestKind}. */
  public final long[] tripsSaved = new long[RequestKind.values().length];

  public final long[] tripsMade = new long[RequestKind.values().length];

  /** Grows whenever any of the figures does. */
  public long progress() {
    long sum =
        waits.totalNanos()
            + queries.totalNanos()
            + transactions.totalNanos()
            + bytesReceived
            + bytesSent
            + clientParses
            + serverParses
            + binds
            + serverErrors
            + poolerErrors
            + failedQueries
            + refusedQueries
            + pins;
    for (int rule = 0; rule < tripsMade.length; rule++) {
      sum += tripsMade[rule] + tripsSaved[rule];
    }
    return sum;
  }
}
