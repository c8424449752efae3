package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.session.DueReply.Origin;
import dev.pgquiver.core.session.SessionObserver.Count;
import dev.pgquiver.core.sql.Identifiers;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Step;
import dev.pgquiver.core.state.LeftoverState;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.Pin;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Shape;
import dev.pgquiver.core.state.Statement;
import dev.pgquiver.core.state.StatementCache;
import io.netty.buffer.ByteBuf;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a client's prepared statements true on whichever server it has. A named statement gets a
 * name of the pooler's, under which other clients with the same statement share it.
 */
final class Preparer {
  private static final String SCRATCH = Transaction.SCRATCH;

  /** No statement has this name, so using it makes the server fail the batch. */
  static final String MISSING = StatementCache.PREFIX + "missing";

  private static final byte[] EMPTY = {};

  private final Transaction transaction;
  private final ServerState server;
  private final ClientStream client;
  private final SessionState session;
  private final SessionObserver observer;

  /** The unnamed statement that the open batch has put on the server. */
  private @Nullable Statement unnamedInBatch;

  private @Nullable Statement justPrepared;

  /** The server's description of the statement at hand, until it is set against the client's. */
  private @Nullable Shape unchecked;

  private boolean changedStatements;
  private boolean parsedAside;

  Preparer(
      Transaction transaction,
      ClientStream client,
      SessionState session,
      SessionObserver observer) {
    this.transaction = transaction;
    this.server = transaction.server.state();
    this.client = client;
    this.session = session;
    this.observer = observer;
  }

  /**
   * Returns whether the batch changed which statements exist, so that the next must wait for it.
   */
  boolean endBatch() {
    boolean changed = changedStatements;
    changedStatements = false;
    parsedAside = false;
    unnamedInBatch = null;
    unchecked = null;
    justPrepared = null;
    return changed;
  }

  /**
   * Whether it has parsed a statement that the client had parsed elsewhere, since the last call.
   */
  boolean takeParsedAside() {
    boolean parsed = parsedAside;
    parsedAside = false;
    return parsed;
  }

  @Nullable Statement lookUp(String name) {
    return name.isEmpty() && unnamedInBatch != null ? unnamedInBatch : session.statement(name);
  }

  /** Settings that changed in this transaction are not known yet, so nothing is shared then. */
  private String scope() {
    PendingEffects effects = transaction.effectsIfAny();
    return effects != null && effects.has(PendingEffects.Flag.PARSING_CHANGED)
        ? "session " + session.id()
        : session.settings().parseScope();
  }

  /**
   * Forwards the client's Parse. It always reaches the server, which alone knows if it is valid.
   */
  void parse(Sql sql) {
    ByteBuf body = client.in.body();
    String name = Wire.readName(body);
    Statement statement =
        client.in.length() > Sql.MAX_TEXT
            ? Statement.oversized(sql)
            : new Statement(sql, Wire.readTypes(body.skipBytes(sql.text().length + 1)), scope());
    observer.count(Count.CLIENT_PARSE);
    observer.count(Count.SERVER_PARSE);
    if (name.isEmpty()) {
      transaction.expect(unnamed('P', Origin.CLIENT, statement));
      client.pass(transaction.server.out());
      return;
    }
    changedStatements = true;
    if (session.statement(name) != null) {
      alias(Identifiers.truncate(name), EMPTY);
    } else if (statement.isOversized() || session.textOf(name) != null) {
      session.putOnServer(name, sql);
      transaction.effects().doubt(Pin.PREPARED_STATEMENT);
      if (name.startsWith(StatementCache.PREFIX)) {
        server.note(LeftoverState.UNKNOWN_STATEMENTS);
      }
    } else {
      parseShared(name, statement);
      return;
    }
    transaction.expect(DueReply.of('P', Origin.CLIENT));
    client.pass(transaction.server.out());
  }

  private void parseShared(String name, Statement statement) {
    if (!session.hasRoomFor(statement)) {
      refuse(
          PgError.error(
              PgError.LIMIT_EXCEEDED,
              "a session can keep "
                  + SessionState.MAX_STATEMENTS
                  + " prepared statements with "
                  + (SessionState.MAX_STATEMENT_BYTES >> 20)
                  + " MB of text; close some"),
          null);
      return;
    }
    client.consume();
    session.put(name, statement);
    statement.setShape(prepare(statement, statement.key(), name, statement.types()).shape());
  }

  /**
   * Answers the message at hand with an error of the pooler's. The server is made to fail in its
   * place, so that the transaction is aborted and the rest of the batch skipped.
   */
  void refuse(PgError error, @Nullable String routine) {
    boolean simple = client.in.type() == 'Q';
    client.consume();
    ByteBuf out =
        transaction.send(
            new DueReply(simple ? 'Q' : 'B', Origin.CLIENT, new DueReply.Refusal(error, routine)));
    if (simple) {
      ClientMessages.query(out, "EXECUTE " + MISSING);
    } else {
      ClientMessages.bind(out, SCRATCH, MISSING);
    }
  }

  private DueReply unnamed(char request, Origin origin, @Nullable Statement statement) {
    unnamedInBatch = statement;
    return new DueReply(request, origin, new DueReply.Unnamed(statement));
  }

  /** {@code newName} is given if the client asked for this Parse. */
  private StatementCache.Entry prepare(
      Statement statement, StatementCache.Key key, @Nullable String newName, int[] types) {
    StatementCache statements = server.statements();
    StatementCache.Entry entry =
        statements.add(key, transaction.policy.config().maxPreparedStatements(), server.origin());
    for (String displaced : statements.garbage()) {
      ClientMessages.close(
          transaction.send(new DueReply('C', Origin.ASIDE, new DueReply.Eviction(displaced))),
          'S',
          displaced);
    }
    statements.garbage().clear();
    parsedAside |= newName == null;
    changedStatements = true;
    ClientMessages.parse(
        transaction.send(
            new DueReply(
                'P',
                newName == null ? Origin.ASIDE : Origin.CLIENT,
                new DueReply.SharedParse(key))),
        entry.name(),
        statement.sql().text(),
        types);
    ClientMessages.describe(
        transaction.send(
            new DueReply(
                'D',
                Origin.ASIDE,
                new DueReply.SharedDescribe(entry, statement, newName, statement.shape()))),
        'S',
        entry.name());
    return entry;
  }

  /**
   * The name under which the server has a statement that the client is about to use. Returns null
   * if the client's message must wait, or has been answered with an error.
   */
  @Nullable String serverName(String name, boolean onlyDescribed) {
    Statement statement = lookUp(name);
    if (statement != null) {
      aliasNamesIn(statement.sql());
    }
    if (name.isEmpty()) {
      return bringUnnamed() && isAsDescribed(statement) ? "" : null;
    }
    if (statement != null && noteUse(statement) && statement.hasInferredTypes()) {
      // A statement that the server has already would go on taking the old types.
      observer.count(Count.SERVER_PARSE);
      unchecked = prepare(statement, statement.key().in(scope()), null, statement.types()).shape();
      transaction.hold();
      return null;
    }
    if (statement != null && !isAsDescribed(statement)) {
      return null;
    }
    if (statement == null) {
      return name.startsWith(StatementCache.PREFIX) && session.textOf(name) == null
          ? MISSING
          : name;
    }
    boolean fresh = justPrepared == statement;
    justPrepared = null;
    Shape shape = statement.shapeAt(server.origin());
    StatementCache.Entry entry = statement.findIn(server.statements(), statement.key());
    if (entry != null && shape != null && entry.shape().fits(shape)) {
      return entry.name();
    }
    StatementCache.Key key = statement.key().in(scope());
    entry = statement.findIn(server.statements(), key);
    if (entry != null
        && shape != null
        && (entry.shape().fits(shape) || (fresh && entry.shape().hasColumnsOf(shape)))) {
      if (!shape.holdsAt(server.origin())) {
        statement.addShape(entry.shape());
      }
      return entry.name();
    }
    // PostgreSQL does not check such a statement again to describe it, even in a failed
    // transaction.
    if (onlyDescribed && statement.isDescribedByItsTypes(server.origin())) {
      replace(SCRATCH, EMPTY, statement.typesForParse(server.origin()));
      return SCRATCH;
    }
    if (fresh) {
      refuseStale();
      return null;
    }
    observer.count(Count.SERVER_PARSE);
    entry = prepare(statement, key, null, statement.typesForParse(server.origin()));
    if (shape == null) {
      statement.setShape(entry.shape());
      return entry.name();
    }
    justPrepared = statement;
    transaction.hold();
    return null;
  }

  /** The client would read the rows by a description that no longer holds. */
  private void refuseStale() {
    refuse(
        PgError.error(PgError.NOT_SUPPORTED, "cached plan must not change result type"),
        "RevalidateCachedQuery");
  }

  /** Returns whether it was described without a server, and none has seen it since. */
  private boolean noteUse(Statement statement) {
    boolean vouched = statement.takeVouched(server.origin());
    transaction.noteStatementUsed(vouched);
    return vouched && statement.shape() != null;
  }

  /** Returns false if the client's message must wait, or has been answered with an error. */
  private boolean isAsDescribed(@Nullable Statement statement) {
    Shape real = unchecked;
    Shape told = statement == null ? null : statement.shapeAt(server.origin());
    if (real == null || told == null) {
      return true;
    }
    if (transaction.gate() != Transaction.Gate.OPEN) {
      return false;
    }
    unchecked = null;
    if (told.holdsAt(server.origin()) ? real.fits(told) : real.hasColumnsOf(told)) {
      return true;
    }
    refuseStale();
    return false;
  }

  private boolean bringUnnamed() {
    if (unnamedInBatch != null) {
      return true;
    }
    if (transaction.due.awaitsReady()) {
      // Which statement is the unnamed one depends on how those batches end.
      transaction.hold();
      return false;
    }
    Statement statement = session.statement("");
    if (server.unnamed() == statement && (statement == null || !statement.isVouched())) {
      return true;
    }
    if (statement == null || statement.isOversized()) {
      ClientMessages.close(transaction.send(unnamed('C', Origin.ASIDE, null)), 'S', "");
      return true;
    }
    parsedAside = true;
    int[] types = noteUse(statement) ? statement.types() : statement.typesForParse(server.origin());
    ClientMessages.parse(
        transaction.send(unnamed('P', Origin.ASIDE, statement)), "", statement.sql().text(), types);
    if (statement.shape() != null) {
      unchecked = new Shape(server.origin());
      ClientMessages.describe(
          transaction.send(
              new DueReply('D', Origin.ASIDE, new DueReply.CheckedDescribe(unchecked))),
          'S',
          "");
      transaction.hold();
    }
    return true;
  }

  /** Deals with the client's Close of a statement. A shared one stays on the server for others. */
  void close(String name) {
    Statement statement = session.statement(name);
    changedStatements = true;
    client.consume();
    if (name.isEmpty()) {
      ClientMessages.close(transaction.send(unnamed('C', Origin.CLIENT, null)), 'S', "");
      transaction.hold();
    } else if (statement == null) {
      if (session.textOf(name) != null || session.isPinned()) {
        transaction.effects().doubt(Pin.PREPARED_STATEMENT);
      }
      ClientMessages.close(
          transaction.send('C', Origin.CLIENT),
          'S',
          name.startsWith(StatementCache.PREFIX) ? MISSING : name);
    } else {
      session.put(name, null);
      PendingEffects effects = transaction.effectsIfAny();
      if (effects != null && effects.aliases().contains(Identifiers.truncate(name))) {
        ClientMessages.close(transaction.send('C', Origin.ASIDE), 'S', name);
      }
      transaction.expect(
          new DueReply('C', Origin.ANSWERED, new DueReply.ClientClose(name, statement)));
    }
  }

  /** Lets SQL find the protocol's statements that it names. Returns whether it names any. */
  boolean aliasNamesIn(Sql sql) {
    if (sql.steps().isEmpty()) {
      return false;
    }
    Set<String> done = new HashSet<>();
    for (Step step : sql.steps()) {
      boolean names =
          step.kind() == Step.Kind.DEALLOCATE
              || step.kind() == Step.Kind.PREPARE
              || step.kind() == Step.Kind.EXECUTE;
      Statement statement = names && !step.name().isEmpty() ? session.statement(step.name()) : null;
      if (statement == null || !done.add(step.name())) {
        continue;
      }
      if (step.kind() != Step.Kind.EXECUTE) {
        alias(step.name(), EMPTY);
      } else if (transaction.status() != ServerMessages.FAILED) {

        alias(step.name(), statement.sql().text(), statement.typesForParse(server.origin()));
      }
    }
    return !done.isEmpty();
  }

  /** Gives a statement its client's name on the server, until the transaction is over. */
  private void alias(String name, byte[] text, int... types) {
    transaction.effects().noteAlias(name);
    if (name.startsWith(StatementCache.PREFIX)) {
      server.note(LeftoverState.UNKNOWN_STATEMENTS);
    }
    replace(name, text, types);
  }

  private void replace(String name, byte[] text, int... types) {
    ClientMessages.close(transaction.send('C', Origin.ASIDE), 'S', name);
    ClientMessages.parse(transaction.send('P', Origin.ASIDE), name, text, types);
  }
}
