package dev.pgquiver.core.session;

/** The times by which a transaction's limits are enforced and its figures counted. */
final class TransactionClock {
  private long now;
  private long beganAt;
  private long busySince;
  private long quietSince;
  private long statementSince;

  /** What PostgreSQL spent on the open batch before it last fell quiet, as it can after a Flush. */
  private long busyEarlier;

  private int unseenStatements = 1;

  TransactionClock(long now) {
    this.now = now;
    this.beganAt = now;
    this.busySince = now;
    this.quietSince = now;
    this.statementSince = now;
  }

  /** The time of the event that is being handled. */
  long now() {
    return now;
  }

  long beganAt() {
    return beganAt;
  }

  long busySince() {
    return busySince;
  }

  long quietSince() {
    return quietSince;
  }

  /** When PostgreSQL was last seen to finish a statement, or got the first. */
  long statementSince() {
    return statementSince;
  }

  /** The statements in the Query that runs, of which only the last is seen to end. */
  int unseenStatements() {
    return unseenStatements;
  }

  void advanceTo(long time) {
    now = time;
  }

  /** PostgreSQL had nothing to do, and has been sent work. */
  void noteBusy() {
    busySince = now;
    statementSince = now;
  }

  /** Every reply that was due has come. */
  void noteQuiet() {
    busyEarlier += now - busySince;
    busySince = now;
    quietSince = now;
    unseenStatements = 1;
  }

  /** The client has sent something that PostgreSQL need not see. */
  void noteClientActive() {
    quietSince = now;
  }

  void noteQuery(int statements) {
    unseenStatements = statements;
  }

  void noteStatementEnded() {
    statementSince = now;
  }

  /** Returns the time that PostgreSQL has spent on the batch. */
  long endBatch() {
    long spent = busyEarlier + now - busySince;
    busyEarlier = 0;
    noteBusy();
    return spent;
  }

  /** Returns how long the transaction took. One that is pipelined behind it begins now. */
  long endTransaction() {
    long took = now - beganAt;
    beganAt = now;
    return took;
  }
}
