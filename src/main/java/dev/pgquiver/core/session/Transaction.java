package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.session.DueReply.Origin;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.StatementCache;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/**
 * What a session and its server owe each other, from a transaction's first message to its end.
 * Transactions that a client pipelines share one.
 */
final class Transaction {
  /** The name of a statement or portal that the pooler needs for a moment. */
  static final String SCRATCH = StatementCache.PREFIX + "scratch";

  /** Which of the client's messages may go to the server. */
  enum Gate {
    OPEN,
    /** None, until every due reply has come. */
    HELD,
    /** Those of COPY FROM STDIN. */
    COPY,
    /** None: the client's part is over. */
    SHUT
  }

  enum Cancel {
    NONE,
    /**
     * Until PostgreSQL has handled the cancel, the connection is neither written to nor lent again.
     */
    IN_FLIGHT,
    LANDED
  }

  final BorrowedServer server;
  final ReplyQueue due = new ReplyQueue();

  /** The pool's configuration when the transaction began. Later changes do not apply to it. */
  final Policy policy;

  final boolean allowsBlocks;
  final long startedAt;

  final TransactionClock clock;

  private Reported expected;
  private char status = ServerMessages.IDLE;
  private Gate gate = Gate.OPEN;
  private Cancel cancel = Cancel.NONE;
  private int openBatches;
  private @Nullable PgError timeout;
  private @Nullable ResendBuffer resend;
  private @Nullable Overwrite overwrite;
  private boolean discarded;
  private boolean owesReady;
  private boolean endsEpoch;
  private boolean usesVouched;
  private long textWeight;
  private @Nullable PgError replayError;
  private boolean refusedCustomSetting;
  private @Nullable PendingEffects effects;
  private @Nullable InspectionResult inspected;

  Transaction(
      BorrowedServer server, Policy policy, boolean allowsBlocks, Reported expected, long now) {
    this.server = server;
    this.policy = policy;
    this.allowsBlocks = allowsBlocks;
    this.expected = expected;
    this.startedAt = now;
    this.clock = new TransactionClock(now);
  }

  /** The time of the event that is being handled. */
  long now() {
    return clock.now();
  }

  /** What the server should report if the transaction changes no setting. */
  Reported expected() {
    return expected;
  }

  /** The server connection has the session's settings, but other defaults than its last one. */
  void adoptServerDefaults() {
    expected = server.state().reported();
  }

  /** As the last ReadyForQuery gave it, or as a replayed BEGIN will leave it. */
  char status() {
    return status;
  }

  void noteStatus(char current) {
    status = current;
  }

  Gate gate() {
    return gate;
  }

  void noteCopyIn() {
    gate = Gate.COPY;
  }

  /** An error ends a COPY, and the client's next message waits for the ReadyForQuery. */
  void noteError() {
    gate = gate == Gate.COPY ? Gate.HELD : gate;
    if (inspected != null && inspected.inBatch) {
      inspected.fail();
    }
    if (effects != null) {
      effects.noteRollback();
    }
  }

  /** The client's part is over. */
  void shut() {
    gate = Gate.SHUT;
  }

  /** Call it when a reply is complete. If it was the last that was due, the client may go on. */
  void noteReplied() {
    if (!isBusy()) {
      clock.noteQuiet();
      gate = gate == Gate.HELD ? Gate.OPEN : gate;
    }
  }

  /** How many of the client's batches have been sent whole, and not answered. */
  int openBatches() {
    return openBatches;
  }

  /** One of the client's batches has been answered. Returns the time that PostgreSQL took. */
  long endBatch() {
    openBatches = isBusy() ? openBatches - 1 : 0;
    timeout = null;
    usesVouched &= isBusy();
    cancel = cancel == Cancel.LANDED ? Cancel.NONE : cancel;
    return clock.endBatch();
  }

  Cancel cancel() {
    return cancel;
  }

  void noteCancelSent() {
    cancel = Cancel.IN_FLIGHT;
  }

  void noteCancelLanded() {
    cancel = Cancel.LANDED;
  }

  /** Takes the place of PostgreSQL's "canceled" when the pooler asked for the cancel. */
  @Nullable PgError timeout() {
    return timeout;
  }

  void noteTimeout(PgError error) {
    timeout = error;
  }

  /** The client's first batch, until PostgreSQL has confirmed the replay ahead of it. */
  @Nullable ResendBuffer resend() {
    return resend;
  }

  ResendBuffer keepForResend(@Nullable HeldBegin begin) {
    resend = new ResendBuffer(begin);
    return resend;
  }

  void noteReplayConfirmed() {
    resend = null;
  }

  @Nullable PgError replayError() {
    return replayError;
  }

  /** Whether PostgreSQL has refused a custom setting in the replay. */
  boolean refusedCustomSetting() {
    return refusedCustomSetting;
  }

  void noteReplayFailed(PgError error) {
    replayError = replayError == null ? error : replayError;
  }

  void noteCustomSettingRefused() {
    refusedCustomSetting = true;
  }

  /** Set while the server connection may have another session's value of a setting. */
  @Nullable Overwrite overwrite() {
    return overwrite;
  }

  void beginOverwrite(@Nullable Overwrite begun) {
    overwrite = begun;
  }

  @Nullable Overwrite takeOverwrite() {
    Overwrite taken = overwrite;
    overwrite = null;
    return taken;
  }

  /** Whether the client's DISCARD ALL has taken the startup settings off the connection. */
  boolean discarded() {
    return discarded;
  }

  void noteDiscardAll() {
    effects = new PendingEffects();
    discarded = true;
  }

  void noteSettingsRestored() {
    discarded = false;
  }

  /** Whether the client's ReadyForQuery is held back until the pooler's own queries are over. */
  boolean owesReady() {
    return owesReady;
  }

  void withholdReady() {
    owesReady = true;
  }

  /** Whether it has committed DDL, of which the edges must hear before its client does. */
  boolean endsEpoch() {
    return endsEpoch;
  }

  void noteDdl() {
    endsEpoch = true;
  }

  void noteDdlAnnounced() {
    endsEpoch = false;
  }

  /** Whether the batch uses a statement whose Parse was answered early. */
  boolean usesVouched() {
    return usesVouched;
  }

  void noteStatementUsed(boolean vouched) {
    usesVouched |= vouched;
  }

  /** About how many bytes of statement texts it keeps in memory. */
  long textWeight() {
    return textWeight;
  }

  void keepText(Sql sql) {
    textWeight += sql.weight();
  }

  void dropText(Sql sql) {
    textWeight -= sql.weight();
  }

  /** The answers to the pooler's questions so far. Null unless it has asked. */
  @Nullable InspectionResult inspected() {
    return inspected;
  }

  void beginInspection(InspectionResult empty) {
    inspected = empty;
  }

  void dropInspection() {
    inspected = null;
  }

  /** Null while no statement has had any, which is the common case. */
  @Nullable PendingEffects effectsIfAny() {
    return effects;
  }

  /** The session has taken them over. */
  void noteEffectsSettled() {
    effects = null;
  }

  PendingEffects effects() {
    if (effects == null) {
      effects = new PendingEffects();
    }
    return effects;
  }

  boolean hasEffects() {
    return effects != null && !effects.isEmpty();
  }

  void expect(DueReply reply) {
    if (due.isEmpty()) {
      clock.noteBusy();
    }
    if (reply.origin() == Origin.CLIENT
        && ClientMessages.endsBatch(reply.request())
        && !(reply.subject() instanceof DueReply.Questioned)) {
      openBatches++;
    }
    due.add(reply);
  }

  /** Where to write a message, whose reply is then due. */
  ByteBuf send(DueReply reply) {
    expect(reply);
    return server.out().buffer();
  }

  ByteBuf send(char request, Origin origin) {
    return send(DueReply.of(request, origin));
  }

  /** Runs a statement of the pooler's, with no Sync after it. */
  void run(OwnStatement statement, Origin origin, @Nullable String... values) {
    bind("", statement, origin, values);
    ClientMessages.execute(send('E', origin), "");
  }

  /** Asks for the versions of catalog objects, with no Sync after it. */
  void check(OwnStatement question, Origin origin, String... values) {
    bind("", question, origin, values);
    ClientMessages.execute(send(new DueReply('E', origin, new DueReply.Marks())), "");
  }

  /** Replays one setting. */
  void assign(String name, @Nullable String value) {
    boolean custom = value != null && SettingNames.isCustom(name);
    if (custom && "".equals(value)) {
      bind("", OwnStatement.ASSIGN_EMPTY, Origin.REPLAY, name);
    } else {
      bind("", OwnStatement.ASSIGN, Origin.REPLAY, name, value);
    }
    ClientMessages.execute(
        custom
            ? send(new DueReply('E', Origin.REPLAY, new DueReply.CustomSetting()))
            : send('E', Origin.REPLAY),
        "");
  }

  /** Runs any statement inside the open batch. If that has failed, the server skips it too. */
  void runAside(String sql) {
    ClientMessages.close(send('C', Origin.ASIDE), 'S', SCRATCH);
    ClientMessages.parse(send('P', Origin.ASIDE), SCRATCH, sql.getBytes(UTF_8));
    ClientMessages.bind(send('B', Origin.ASIDE), SCRATCH, SCRATCH);
    ClientMessages.execute(send('E', Origin.ASIDE), SCRATCH);
    ClientMessages.close(send('C', Origin.ASIDE), 'P', SCRATCH);
  }

  /** Runs one of the pooler's inside the client's batch, whose unnamed portal must stay. */
  void runAside(OwnStatement statement, DueReply.@Nullable Subject subject, String... values) {
    runAside(statement, Origin.ASIDE, subject, values);
  }

  void runAside(
      OwnStatement statement, Origin origin, DueReply.@Nullable Subject subject, String... values) {
    bind(SCRATCH, statement, origin, values);
    ClientMessages.execute(send(new DueReply('E', origin, subject)), SCRATCH);
    ClientMessages.close(send('C', origin), 'P', SCRATCH);
  }

  private void bind(
      String portal, OwnStatement statement, Origin origin, @Nullable String... values) {
    if (server.state().use(statement)) {
      if (server.state().mayHaveStrayStatements()) {
        ClientMessages.close(send('C', origin), 'S', statement.serverName());
      }
      statement.writeParse(send(new DueReply('P', origin, new DueReply.OwnParse(statement))));
    }
    ClientMessages.bindBinary(send('B', origin), portal, statement.serverName(), values);
  }

  /** Ends the implicit transaction that the pooler's messages have begun in the client's batch. */
  void commitAsides() {
    runAside(OwnStatement.BEGIN_BLOCK, null);
    runAside(OwnStatement.COMMIT, null);
  }

  /** Runs a simple query of the pooler's. */
  void query(String sql, Origin origin) {
    server.state().noteUnnamed(null);
    ClientMessages.query(send('Q', origin), sql);
  }

  /** Keeps the client's next message back until every due reply has come. */
  void hold() {
    if (due.isEmpty()) {
      return;
    }
    gate = Gate.HELD;
    if (due.isBatchOpen()) {
      ClientMessages.flush(server.out().buffer());
    }
  }

  /** Whether the server has work, as opposed to waiting for the client's next message. */
  boolean isBusy() {
    return !due.isEmpty();
  }

  /** Restarts the statement timeout, unless it has already expired. */
  void noteStatementEnded() {
    if (timeout == null) {
      clock.noteStatementEnded();
    }
  }

  boolean awaitsClient() {
    return !isBusy() && gate != Gate.SHUT;
  }

  boolean isCancelable() {
    return gate != Gate.SHUT && cancel != Cancel.IN_FLIGHT && isBusy();
  }

  boolean isQuiet() {
    return due.isEmpty() && !due.isBatchOpen();
  }

  /** Whether the server works for the pooler alone. */
  boolean runsOnlyOwnQueries() {
    return gate == Gate.SHUT || (resend != null && resend.isEmpty());
  }
}
