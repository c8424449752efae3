package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.catalog.Reach;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.session.DueReply.Origin;
import dev.pgquiver.core.session.Transaction.Gate;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Signal;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Step;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Statement;
import io.netty.buffer.ByteBuf;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Passes a client's messages to its server, and says what reply each will get. */
final class Requests {
  private static final int MAX_DUE = 10_000;

  /** A client that never stops pipelining still gives its server up this often. */
  private static final long TURN_NANOS = MILLISECONDS.toNanos(100);

  /** What drivers call by OID, from lo_create to lo_truncate64. These leave nothing. */
  private static final Set<Integer> LARGE_OBJECT_FUNCTIONS =
      Set.of(715, 952, 953, 954, 955, 956, 957, 958, 964, 1004, 3170, 3171, 3172);

  private static final DueReply SHARED_BIND =
      new DueReply('B', Origin.CLIENT, new DueReply.SharedBind());

  private final Transaction transaction;
  private final ClientStream client;
  private final SessionState session;
  private final Routing routing;
  private final EffectTracker tracker;
  private final DatabaseDrain drain;
  private final ReadOnlyCheck proof;
  private final Signals signals;
  private final SessionObserver observer;
  private final Preparer preparer;
  private final Batch batch = new Batch();

  private final Portals portals;
  private final StatementStarts starts;
  private final ShardGuard shards;

  Requests(
      Transaction transaction,
      ClientStream client,
      SessionState session,
      Routing routing,
      EffectTracker tracker,
      DatabaseDrain drain,
      ReadOnlyCheck proof,
      Signals signals,
      RuleGuard rules,
      SessionObserver observer) {
    this.tracker = tracker;
    this.drain = drain;
    this.proof = proof;
    this.transaction = transaction;
    this.client = client;
    this.session = session;
    this.routing = routing;
    this.signals = signals;
    this.observer = observer;
    this.preparer = new Preparer(transaction, client, session, observer);
    this.portals = new Portals(transaction);
    this.starts = new StatementStarts(transaction, rules, batch, observer);
    this.shards = new ShardGuard(transaction, client, routing, preparer, observer);
  }

  /**
   * Deals with the message at hand. Returns what it must wait for, or null if there may be more.
   */
  @Nullable Wait forward(Policy current) {
    char type = client.in.type();
    if (transaction.gate() == Gate.COPY) {
      return copy(type);
    }
    ResendBuffer resend = transaction.resend();
    if (transaction.gate() == Gate.OPEN
        && (transaction.due.size() >= MAX_DUE || (resend != null && !resend.takes(client.in)))) {
      transaction.hold();
    }
    if (transaction.gate() != Gate.OPEN) {
      return Wait.SERVER;
    }
    if (type == 'd'
        || type == 'c'
        || type == 'f'
        || (transaction.due.isSkipping() && type != 'S')) {
      drain.forget();
      client.ignore();
      return null;
    }
    if (!client.hasEnough(transaction.policy)) {
      return Wait.CLIENT;
    }
    PgError owed = drain.isCanceled() ? PgError.CANCELED_BY_USER : client.takeOwed();
    if (owed != null) {
      drain.forget();
      if (client.commits()) {
        rollBack();
      }
      preparer.refuse(owed, null);
      transaction.hold();
      return null;
    }
    int from = client.in.bytes().readerIndex();
    Wait wait = dispatch(type, current);
    if (resend != null) {
      resend.add(client.in.bytes(), from);
    }
    return wait;
  }

  private void rollBack() {
    transaction.effects().noteRollback();
    transaction.runAside(OwnStatement.ROLLBACK, null);
  }

  private @Nullable Wait dispatch(char type, Policy current) {
    if (transaction.server.state().settings() != session.settings() && transaction.discarded()) {
      // DISCARD ALL has committed, so a replay disturbs nothing in the batch that goes on.
      Replay.settings(transaction, session, session.settings());
      transaction.hold();
      return null;
    }
    switch (type) {
      case 'Q' -> {
        if (starts.holdsBack(client.sql())
            || drain.holdsBack(client.sql())
            || signals.holdsBack(Signals.literalPid(client.sql()))) {
          return Wait.DRIVER;
        }
        query(client.sql(), current);
      }
      case 'P' -> {
        observer.announced(client.sql());
        client.noteTrip(RequestKind.PREPARE);
        notePlanned(client.sql());
        preparer.aliasNamesIn(client.sql());
        preparer.parse(client.sql());
        batch.noteParse();
      }
      case 'B' -> {
        Wait wait = bind();
        if (wait != null) {
          return wait;
        }
      }
      case 'D' -> describe();
      case 'E' -> {
        String name = starts.executedPortal();
        Portals.Portal portal = portals.named(name);
        if (starts.holdsBack(starts.statementOf(name))
            || (portal != null
                && (drain.holdsBack(portal.sql) || signals.holdsBack(portal.signalled)))) {
          return Wait.DRIVER;
        }
        execute(name, portal);
      }
      case 'C' -> close();
      case 'H' -> client.pass(transaction.server.out());
      case 'S', 'F' -> {
        if (type == 'F') {
          client.noteTrip(RequestKind.QUERY);
          proof.refute();
        }
        if (type == 'F' && !LARGE_OBJECT_FUNCTIONS.contains(Wire.readInt(client.in.body()))) {
          if (transaction.due.awaitsReady() && transaction.resend() == null) {
            transaction.hold();
            return null;
          }
          if (tracker.beforePlanning(
              Sql.UNKNOWN, tracker.reachOf(Sql.UNKNOWN), batch.isInBlock(transaction.status()))) {
            separateFromAsides(!batch.hasExecuted());
            // An error ahead of it would make the server skip it, with no Sync to follow.
            transaction.hold();
            return null;
          }
        }
        endBatch(DueReply.of(type, Origin.CLIENT), null, current);
      }
      default -> throw PgException.protocol("this message cannot come inside a transaction");
    }
    if (!ClientMessages.endsBatch(type) && type != 'H') {
      batch.noteMessage();
    }
    return null;
  }

  private void pass(char type) {
    transaction.expect(DueReply.of(type, Origin.CLIENT));
    client.pass(transaction.server.out());
  }

  /** The server would ignore a Sync here, so it is not sent and no reply is ever in doubt. */
  private @Nullable Wait copy(char type) {
    if (type == 'S' || type == 'H') {
      client.ignore();
      return null;
    }
    if (type != 'd' && type != 'c' && type != 'f') {
      throw PgException.protocol(
          "unexpected message type " + (int) type + " during COPY from stdin");
    }
    if (type != 'd' && !client.in.has(Wire.MAX_SMALL_MESSAGE)) {
      return Wait.CLIENT;
    }
    client.pass(transaction.server.out());
    if (type != 'd') {
      transaction.hold();
    }
    return null;
  }

  /** Sends the message at hand, or a Query with another text in its place. */
  private void endBatch(DueReply reply, byte @Nullable [] text, Policy current) {
    // A Query that a failed batch makes the server skip would leave our Sync to end that batch.
    boolean afterAsides = reply.subject() instanceof DueReply.Steps steps && steps.afterAsides();
    boolean endsIdle =
        !transaction.due.awaitsReady()
            && (reply.request() == 'S' || (batch.isEmpty() && !afterAsides))
            && batch.endsIdle(transaction.status());
    DueReply.Proof question = mayAsk(reply) ? proof.question() : null;
    boolean asked =
        endsIdle
            && transaction.effectsIfAny() != null
            && reply.request() == 'S'
            && transaction.status() == ServerMessages.IDLE
            && batch.isPlain()
            && !transaction.due.isSkipping()
            && Inspection.askInBatch(transaction);
    if (question != null) {
      endBatchWith(question);
    } else if (text == null) {
      transaction.expect(reply);
      client.pass(transaction.server.out());
    } else {
      transaction.expect(reply);
      client.consume();
      ClientMessages.query(transaction.server.out().buffer(), text);
    }
    if (endsIdle && transaction.effectsIfAny() != null && !asked && !client.in.isMidMessage()) {
      Inspection.askBlind(transaction, session, batch.echoed(tracker.catalog()));
    }
    boolean nextMayGoElsewhere =
        current != transaction.policy
            || current.routes()
            || routing.hasRole()
            || current.mode() == PoolConfig.Mode.STATEMENT
            || transaction.now() - transaction.startedAt > TURN_NANOS;
    if (preparer.endBatch()
        || afterAsides
        || batch.changesCourse()
        || transaction.hasEffects()
        || transaction.overwrite() != null
        || transaction.clock.unseenStatements() > 1
        || nextMayGoElsewhere) {
      transaction.hold();
    }
    batch.clear();
    starts.endBatch();
  }

  private boolean mayAsk(DueReply end) {
    return end.subject() == null
        && (end.request() == 'S' || batch.isEmpty())
        && batch.isInBlock(transaction.status())
        && transaction.status() != ServerMessages.FAILED
        && !transaction.due.awaitsReady()
        && !transaction.due.isSkipping()
        && client.answered == null
        && client.in.size() == Wire.HEADER + client.in.length();
  }

  /** The question shares the batch's write, and its answer comes before the ReadyForQuery. */
  private void endBatchWith(DueReply.Proof question) {
    if (client.in.type() == 'Q') {
      transaction.expect(new DueReply('Q', Origin.CLIENT, new DueReply.Questioned()));
      client.pass(transaction.server.out());
    } else {
      client.consume();
    }
    transaction.runAside(OwnStatement.FIND_READER, Origin.PROOF, question);
    ClientMessages.sync(transaction.send('S', Origin.CLIENT));
  }

  private void notePlanned(@Nullable Sql sql) {
    if (batch.isInBlock(transaction.status()) || (sql != null && sql.opensBlock())) {
      proof.notePlanned(sql);
    } else {
      proof.refute();
    }
  }

  private void noteRun(Sql sql, String name) {
    client.noteTrip(RequestKind.of(sql));
    if (transaction.openBatches() == 0) {
      client.noteFirstRun(sql, name, transaction.server.state(), transaction.now());
    }
    if (batch.isInBlock(transaction.status())) {
      proof.noteRun(sql, client.answered != null);
    } else {
      proof.refute();
    }
  }

  private void query(Sql sql, Policy current) {
    if (sql.command() != null && transaction.isBusy()) {
      // The transaction may be about to end, and then the command is in order.
      transaction.hold();
      return;
    }
    // It has the time of all its statements, which must be no other query's to use.
    boolean alone = sql.statements() > 1 && transaction.policy.timeouts().queryMs() > 0;
    if (transaction.due.awaitsReady()
        && transaction.resend() == null
        && (alone || sql.signal() != null || tracker.mayPrecede(sql))) {
      // What may go ahead of it depends on whether a block is open.
      transaction.hold();
      return;
    }
    starts.noteQuery(sql);
    Reach reach = tracker.reachOf(sql);
    if (refuses(sql, reach)) {
      preparer.endBatch();
      batch.clear();
      transaction.hold();
      return;
    }
    batch.note(sql);
    noteRun(sql, "");
    transaction.clock.noteQuery(alone ? sql.statements() : 1);
    if (!sql.steps().isEmpty()) {
      transaction.effects().noteSteps(sql, session, transaction.server.state());
    }
    boolean asides = beforePlanning(sql, reach);
    if (sql.isPlain() && !asides) {
      endBatch(DueReply.of('Q', Origin.CLIENT), null, current);
      return;
    }
    int signalled = signals.target(sql, Signals.literalPid(sql), true);
    if (asides || signalled != 0) {
      separateFromAsides(batch.hasOneStatement());
    }
    asides |= preparer.aliasNamesIn(sql) || signalled != 0;
    drain.beforeRunning(sql);
    Rewrite rewrite = Rewrite.of(sql, session.reported(), this::followUps);
    endBatch(
        new DueReply(
            'Q',
            Origin.CLIENT,
            new DueReply.Steps(sql, rewrite, asides && batch.isEmpty(), signalled)),
        rewrite == null ? null : rewrite.text(),
        current);
  }

  /** Returns whether anything has been sent ahead of the statement. */
  private boolean beforePlanning(Sql sql, Reach reach) {
    if (transaction.status() == ServerMessages.FAILED
        && batch.hasOneStatement()
        && !transaction.due.awaitsReady()
        && !sql.has(Step.Kind.PROLOGUE)
        && sql.utilities() == null) {
      // It does not run, and whatever went ahead of it would fail in its place.
      tracker.note(reach.effects());
      return false;
    }
    return tracker.beforePlanning(sql, reach, batch.isInBlock(transaction.status()));
  }

  /**
   * Ends the transaction that the pooler's statements began ahead of the client's first. PostgreSQL
   * 18 would run that in the same implicit block, and a simple query would leave the block open.
   */
  private void separateFromAsides(boolean first) {
    if (first && transaction.status() == ServerMessages.IDLE && !transaction.due.awaitsReady()) {
      transaction.commitAsides();
    }
  }

  /** The SQL that must follow a step for it to mean what it would on a direct connection. */
  private List<String> followUps(Step step) {
    return switch (step.kind()) {
      case RESET, RESET_LOCAL ->
          session.startup().restore(step.name(), step.kind() == Step.Kind.RESET_LOCAL);
      case PROLOGUE -> tracker.afterPrologue();
      case UNLISTEN ->
          client.listening.afterUnlisten(
              new String(step.name().getBytes(ISO_8859_1), UTF_8), transaction.effects());
      default -> List.of();
    };
  }

  /** Returns whether the message at hand has been answered. */
  private boolean refuses(Sql sql, Reach reach) {
    PgError objection = starts.denialOf(sql);
    objection = objection != null ? objection : tracker.objection(reach);
    if (objection != null) {
      preparer.refuse(objection, null);
      return true;
    }
    return shards.refuses(sql, batch.isEmpty());
  }

  /** Returns what the message must wait for, if anything. */
  private @Nullable Wait bind() {
    Inbox in = client.in;
    ByteBuf body = in.body();
    String portal = Wire.readName(body);
    String name = Wire.readName(body);
    Statement statement = preparer.lookUp(name);
    Sql sql = statement != null ? statement.sql() : session.textOf(name);
    // A pinned server may have statements that code made out of our sight.
    sql = sql == null && session.isPinned() ? Sql.UNKNOWN : sql;
    Reach reach = sql == null ? Reach.NONE : tracker.reachOf(sql);
    boolean needsValues = reach.effects().needValues();
    if (sql != null
        && (needsValues || !sql.settingParameters().isEmpty())
        && !in.has(Sql.MAX_TEXT)) {
      return Wait.CLIENT;
    }
    if (starts.holdsBack(sql)) {
      return Wait.DRIVER;
    }
    reach =
        needsValues
            ? tracker.withValues(reach, BoundValues.asText(body, Integer.MAX_VALUE))
            : reach;
    String serverName =
        sql != null && refuses(sql, reach) ? null : preparer.serverName(name, false);
    if (serverName == null) {
      return null;
    }
    observer.count(SessionObserver.Count.BIND);
    noteBound(portal, name, sql, reach, body);
    if (serverName.equals(name)) {
      pass('B');
      return null;
    }
    int rest = in.bodyStart() + portal.length() + name.length() + 2;
    ByteBuf out =
        transaction.send(statement != null ? SHARED_BIND : DueReply.of('B', Origin.CLIENT));
    out.writeByte('B').writeInt(4 + in.length() + serverName.length() - name.length());
    Wire.writeName(out, portal);
    Wire.writeName(out, serverName);
    in.passFrom(rest, transaction.server.out());
    return null;
  }

  private void noteBound(
      String portal, String name, @Nullable Sql sql, Reach reach, ByteBuf values) {
    if (sql == null) {
      proof.refute();
      return;
    }
    batch.noteBind(portal, sql);
    noteRun(sql, name);
    starts.noteBind(portal, sql);
    Effects effects = reach.effects();
    if (beforePlanning(sql, reach) && sql.needsOwnTransaction()) {
      separateFromAsides(batch.hasOneStatement());
    }
    if (effects.isEmpty() && sql.isPlain()) {
      portals.remove(portal);
      return;
    }
    Signal signal = sql.signal();
    int signalled =
        signal == null
            ? 0
            : signal.parameter() == 0 || !client.in.has(Wire.MAX_MESSAGE)
                ? signal.literal()
                : Signals.boundPid(signal.parameter(), values.duplicate());
    portals.put(portal, new Portals.Portal(sql, effects, signalled));
    if (BoundValues.areAny(values)) {
      transaction.effects().add(PendingEffects.Flag.BOUND);
    }
    if (!sql.settingParameters().isEmpty()) {
      tracker.noteBoundSettings(sql.settingParameters(), values);
    }
  }

  private void describe() {
    ByteBuf body = client.in.body();
    if (Wire.readByte(body) != 'S') {
      pass('D');
      return;
    }
    String name = Wire.readName(body);
    Statement statement = preparer.lookUp(name);
    if (statement != null
        && transaction.due.awaitsReady()
        && transaction.resend() == null
        && !batch.hasParsed()) {
      // What must follow it depends on whether a block is open.
      transaction.hold();
      return;
    }
    client.noteTrip(RequestKind.PREPARE);
    notePlanned(statement == null ? null : statement.sql());
    String serverName = preparer.serverName(name, true);
    if (serverName != null) {
      client.consume();
      ClientMessages.describe(transaction.send('D', Origin.CLIENT), 'S', serverName);
      // Parsing it here has taken a snapshot, which would forbid the batch to choose an isolation
      // level.
      if (preparer.takeParsedAside()
          && transaction.status() == ServerMessages.IDLE
          && batch.hasOnlyDescribed()
          && !transaction.due.awaitsReady()) {
        transaction.commitAsides();
      }
    }
  }

  private void execute(String name, Portals.@Nullable Portal portal) {
    PgError denial = starts.noteExecute(name);
    if (denial != null) {
      preparer.refuse(denial, null);
      return;
    }
    if (batch.hasExecuted() && transaction.policy.timeouts().queryMs() > 0) {
      // The limit is for each statement, so the end of the one before must be seen at once.
      ClientMessages.flush(transaction.server.out().buffer());
    }
    batch.noteExecute(name);
    proof.noteStep();
    if (portal == null) {
      pass('E');
      return;
    }
    Sql sql = portal.sql;
    portal.executed = true;
    transaction.effects().noteSteps(sql, session, transaction.server.state());
    tracker.note(portal.effects);
    int signalled = signals.target(sql, portal.signalled, false);
    preparer.aliasNamesIn(sql);
    drain.beforeRunning(sql);
    transaction.expect(
        new DueReply('E', Origin.CLIENT, new DueReply.Steps(sql, null, false, signalled)));
    client.pass(transaction.server.out());
    for (Step step : sql.steps()) {
      followUps(step).forEach(transaction::runAside);
    }
    if (Batch.changesCourse(sql)) {
      transaction.hold();
    }
  }

  private void close() {
    ByteBuf body = client.in.body();
    if (Wire.readByte(body) == 'S') {
      client.noteTrip(RequestKind.CLOSE);
      preparer.close(Wire.readName(body));
    } else {
      String portal = Wire.readName(body);
      portals.remove(portal);
      starts.noteClose(portal);
      pass('C');
    }
  }
}
