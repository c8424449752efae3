package dev.pgquiver.session;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.session.DueReply.Origin;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.state.OwnStatement;
import dev.pgquiver.state.PendingEffects;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.StatementCache;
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
    /** Until it has landed, nothing more goes to this server and nobody else gets it. */
    IN_FLIGHT,
    LANDED
  }

  final Server server;
  final ReplyQueue due = new ReplyQueue();

  /** The terms on which it began, and on which it ends. */
  final Policy policy;

  final boolean allowsBlocks;
  final long startedAt;

  /** What the server should report if the transaction changes no setting. */
  Reported expected;

  /** As the last ReadyForQuery gave it. */
  char status = Backend.IDLE;

  Gate gate = Gate.OPEN;
  Cancel cancel = Cancel.NONE;

  /** The time of the event that is being handled. */
  long now;

  long busySince;

  /** When the server was last seen to finish a statement, or got the first. */
  long statementSince;

  /** The most statements in one Query that it has to run, of which only the last is seen to end. */
  int unseenStatements = 1;

  long quietSince;
  long beganAt;

  /** What the server has spent on the open batch before its last rest, which a Flush allows. */
  long busyEarlier;

  /** How many of the client's batches have been sent whole, and not answered. */
  int openBatches;

  /** Takes the place of the server's "canceled" when the pooler asked. */
  @Nullable PgError timeout;

  /** Set while a server has yet to confirm that it has the session's state. */
  @Nullable Rewind rewind;

  /** Set while the server may have another session's value of a setting. */
  @Nullable Overwrite overwrite;

  /** The client's DISCARD ALL has taken the startup settings off the server. */
  boolean discarded;

  /** The client's ReadyForQuery is held back until the pooler's own queries are over. */
  boolean owesReady;

  /** It has committed DDL, of which the edges must hear before its client does. */
  boolean endsEpoch;

  /** The batch uses a statement that was answered without a server. */
  boolean usesVouched;

  /** Of the texts that its portals keep in memory. */
  long portalWeight;

  @Nullable PgError replayError;

  /** Whether that error is about a custom setting. */
  boolean refusedCustomSetting;

  @Nullable PendingEffects effects;
  @Nullable Findings findings;

  Transaction(Server server, Policy policy, boolean allowsBlocks, Reported expected, long now) {
    this.server = server;
    this.policy = policy;
    this.allowsBlocks = allowsBlocks;
    this.expected = expected;
    this.startedAt = now;
    this.now = now;
    this.busySince = now;
    this.statementSince = now;
    this.quietSince = now;
    this.beganAt = now;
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
      busySince = now;
      statementSince = now;
    }
    if (reply.origin() == Origin.CLIENT
        && Frontend.endsBatch(reply.request())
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
    Frontend.execute(send('E', origin), "");
  }

  /** Asks for marks, with no Sync after it. */
  void check(OwnStatement question, Origin origin, String... values) {
    bind("", question, origin, values);
    Frontend.execute(send(new DueReply('E', origin, new DueReply.Marks())), "");
  }

  /** Replays one setting. */
  void assign(String name, @Nullable String value) {
    boolean custom = value != null && SettingNames.isCustom(name);
    if (custom && "".equals(value)) {
      bind("", OwnStatement.ASSIGN_EMPTY, Origin.REPLAY, name);
    } else {
      bind("", OwnStatement.ASSIGN, Origin.REPLAY, name, value);
    }
    Frontend.execute(
        custom
            ? send(new DueReply('E', Origin.REPLAY, new DueReply.CustomSetting()))
            : send('E', Origin.REPLAY),
        "");
  }

  /** Runs any statement inside the open batch. If that has failed, the server skips it too. */
  void runAside(String sql) {
    Frontend.close(send('C', Origin.ASIDE), 'S', SCRATCH);
    Frontend.parse(send('P', Origin.ASIDE), SCRATCH, sql.getBytes(UTF_8));
    Frontend.bind(send('B', Origin.ASIDE), SCRATCH, SCRATCH);
    Frontend.execute(send('E', Origin.ASIDE), SCRATCH);
    Frontend.close(send('C', Origin.ASIDE), 'P', SCRATCH);
  }

  /** Runs one of the pooler's inside the client's batch, whose unnamed portal must stay. */
  void runAside(OwnStatement statement, DueReply.@Nullable Subject subject, String... values) {
    runAside(statement, Origin.ASIDE, subject, values);
  }

  void runAside(
      OwnStatement statement, Origin origin, DueReply.@Nullable Subject subject, String... values) {
    bind(SCRATCH, statement, origin, values);
    Frontend.execute(send(new DueReply('E', origin, subject)), SCRATCH);
    Frontend.close(send('C', origin), 'P', SCRATCH);
  }

  private void bind(
      String portal, OwnStatement statement, Origin origin, @Nullable String... values) {
    if (server.state().use(statement)) {
      if (server.state().mayHaveStrayStatements()) {
        Frontend.close(send('C', origin), 'S', statement.serverName());
      }
      statement.writeParse(send(new DueReply('P', origin, new DueReply.OwnParse(statement))));
    }
    Frontend.bindBinary(send('B', origin), portal, statement.serverName(), values);
  }

  /** Ends the implicit transaction that the pooler's messages have begun in the client's batch. */
  void commitAsides() {
    runAside(OwnStatement.BEGIN_BLOCK, null);
    runAside(OwnStatement.COMMIT, null);
  }

  /** Runs a simple query of the pooler's. */
  void query(String sql, Origin origin) {
    server.state().noteUnnamed(null);
    Frontend.query(send('Q', origin), sql);
  }

  /** Keeps the client's next message back until every due reply has come. */
  void hold() {
    if (due.isEmpty()) {
      return;
    }
    gate = Gate.HELD;
    if (due.isBatchOpen()) {
      Frontend.flush(server.out().buffer());
    }
  }

  /** Whether the server has work, as opposed to waiting for the client's next message. */
  boolean isBusy() {
    return !due.isEmpty();
  }

  /** The limit on a statement's time starts anew, unless it has struck already. */
  void noteStatementEnded() {
    statementSince = timeout == null ? now : statementSince;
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
    return gate == Gate.SHUT || (rewind != null && rewind.isEmpty());
  }
}
