package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.earlyreply.EarlyReply;
import dev.pgquiver.core.earlyreply.EarlyReplyPlanner;
import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.earlyreply.ReplyPlan;
import dev.pgquiver.core.earlyreply.ReplyRecorder;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.earlyreply.SessionChange;
import dev.pgquiver.core.earlyreply.SessionView;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Statement;
import dev.pgquiver.core.state.StatementCache;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Answers by the rules of {@link EarlyReplyPlanner} what needs no server. */
final class EarlyReplies implements SessionView {
  /** Unless all connections are busy, PostgreSQL confirms a cached description this often. */
  private static final long DESCRIPTION_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final ClientStream client;
  private final SessionState session;
  private final PoolView pool;
  private final SessionObserver observer;

  /** The transaction status before the batch at hand. */
  private char status = ServerMessages.IDLE;

  private boolean describes;
  private boolean answersBegin;
  private boolean answersRest;
  private boolean hasServer;

  /** Whether the batch at hand is one Parse, for which the room is known exactly. */
  private boolean loneParse;

  EarlyReplies(ClientStream client, SessionState session, PoolView pool, SessionObserver observer) {
    this.client = client;
    this.session = session;
    this.pool = pool;
    this.observer = observer;
  }

  /** Null if the batch at hand must go to PostgreSQL, whose reply may then be recorded. */
  @Nullable EarlyReply answer(Policy policy, char before, boolean keepsServer, long now) {
    status = before;
    hasServer = keepsServer;
    loneParse = false;
    answersBegin = policy.answersBegin();
    answersRest = policy.config().answersEarly() && !keepsServer;

    // What an edge sends unanswered it will learn from, so that must be fresh.
    describes = policy.sharesDescriptions() && !client.edgeAnswers();
    MessageBatch batch = client.batch(client.in.bytes(), this);
    ReplyPlan plan =
        batch == null ? null : EarlyReplyPlanner.of(batch, this, pool.replyCache(), now);
    if (batch == null || !(plan instanceof EarlyReply answer)) {
      client.recorder = plan instanceof ReplyRecorder recorder ? recorder : null;
      return null;
    }
    give(batch, answer, now);
    return answer;
  }

  /**
   * Takes the edge's Answered message. A batch that only concerns statements is taken as it was
   * told, and checked when those are used; any other is left at hand.
   *
   * @param mayTake whether the server, if there is one, need not see such a batch
   */
  void startCheck(char before, boolean keepsServer, boolean mayTake, long now) {
    AnsweredBatch answered = client.startCheck();
    status = client.isOwedAnError() ? ServerMessages.IN_TRANSACTION : before;
    // A ping restarts the idle limits of a server.
    boolean needsNoServer =
        answered.rule.needsNoServer() && !(keepsServer && answered.rule == RequestKind.PING);
    MessageBatch batch =
        needsNoServer && mayTake && !session.isPinned()
            ? client.batch(client.in.bytes(), this)
            : null;
    EarlyReply answer =
        batch == null
            ? null
            : EarlyReplyPlanner.asTold(batch, this, pool.replyCache(), answered.description(), now);
    if (batch != null && answer != null && answer.rule().needsNoServer()) {
      give(batch, answer, now);
    }
  }

  /** Takes the edge's AnsweredBegin message, even if the pool has stopped allowing those. */
  EarlyReply takeAnsweredBegin(char before, long now) {
    status = before;
    MessageBatch batch = client.batch(client.in.take(), this);
    EarlyReply answer =
        batch == null || !batch.fitsAnsweredBegin()
            ? null
            : EarlyReplyPlanner.asTold(batch, this, pool.replyCache(), new byte[0], now);
    if (answer == null) {
      throw PgException.protocol(
          "the edge answered something other than a BEGIN between transactions");
    }
    observer.roundTrip(RequestKind.BEGIN, true);
    requireNonNull(client.edge).noteAnswered();
    apply(answer, now);
    return answer;
  }

  private void give(MessageBatch batch, EarlyReply answer, long now) {
    client.noteTrip(answer.rule());
    client.skip(batch.length());
    apply(answer, now);
    client.out.buffer().writeBytes(answer.reply());
    if (answer.reported() != reported()) {
      client.report(Reported.of(answer.reported()));
    }
    if (answer.ready()) {
      client.ready(answer.status());
    }
  }

  /** A transaction has been settled. */
  void learn(long now) {
    ReplyRecorder recorder = client.recorder;
    client.recorder = null;
    if (recorder != null && !session.isPinned()) {
      recorder.finish(this, now);
    }
  }

  /** Changes the session as the batch would have. */
  private void apply(EarlyReply answer, long now) {
    answer.applyTo(new StateEditor(session, observer));
    answer.runs().forEach(sql -> observer.answered(sql, now));
  }

  @Override
  public boolean mayAnswerBesidesBegin() {
    return answersRest;
  }

  /**
   * A statement that is known to be good does not queue for a connection. Clients that share a
   * thread, as pgbench's do, would otherwise wait for each other's transactions forever.
   */
  @Override
  public boolean mayAnswerLoneParse(Sql sql, int[] types) {
    loneParse = true;
    if (hasServer) {
      return false;
    }
    return (sql.isBegin() && types.length == 0)
        || (pool.isExhausted()
            && pool.replyCache()
                .wasAccepted(
                    pool.loginKey(),
                    new StatementCache.Key(sql.text(), types, session.settings().parseScope())));
  }

  @Override
  public Object cacheKey() {
    // A new object matches no entry, until the driver has carried out DoubtReplies.
    return client.poolCommands.doubtsReplies() ? new Object() : pool.cacheKey();
  }

  @Override
  public char status() {
    return status;
  }

  /** Only the BEGIN is held back, so a SET or SAVEPOINT after it must go to PostgreSQL. */
  @Override
  public boolean allows(RequestKind rule) {
    return switch (rule) {
      // Only a server can tell what becomes of a privileged setting when the role changes.
      case SET, RESET -> status == ServerMessages.IDLE && session.privileged().isEmpty();
      case BEGIN -> answersBegin;
      case SAVEPOINT -> false;
      case PING -> client.answered != null || !pool.isDown();
      default -> true;
    };
  }

  @Override
  public boolean hasStatement(String name) {
    return session.statement(name) != null;
  }

  @Override
  public SessionChange.@Nullable Prepare justPrepared() {
    // Only an edge knows when nothing has run; it has answered the Describe at hand.
    if (client.answered == null || client.in.type() != 'D') {
      return null;
    }
    String name = Wire.readName(client.in.body().skipBytes(1));
    Statement statement = session.statement(name);
    return statement == null
        ? null
        : new SessionChange.Prepare(name, statement.sql(), statement.types());
  }

  @Override
  public boolean hasSavepoint(String name) {
    return false;
  }

  @Override
  public boolean hasJustBegun() {
    return false;
  }

  @Override
  public @Nullable String parseScope() {
    return describes ? session.settings().parseScope() : null;
  }

  @Override
  public long descriptionLifetime() {
    return pool.isExhausted() ? Long.MAX_VALUE : DESCRIPTION_NANOS;
  }

  @Override
  public Map<String, String> reported() {
    return session.reported().values();
  }

  @Override
  public Map<String, String> greeting() {
    return session.greeting().values();
  }

  @Override
  public Dialect dialect() {
    return session.reported().dialect();
  }

  @Override
  public boolean holdsNothing() {
    return !session.isPinned() && session.channels().isEmpty();
  }

  /** A server that has the value already is never asked again, so it must stay a valid one. */
  @Override
  public boolean mayAssign(String setting) {
    return !SettingNames.namesAnObject(setting)
        && pool.catalog(0).isUnprivileged(setting)
        && session.settings().hasRoom();
  }

  @Override
  public boolean overrides(String setting) {
    return !Objects.equals(valueOf(setting), session.startup().values().get(setting));
  }

  @Override
  public List<String> customSettings() {
    return session.settings().values().keySet().stream().filter(SettingNames::isCustom).toList();
  }

  @Override
  public @Nullable String valueOf(String setting) {
    return session.settings().values().get(setting);
  }

  @Override
  public @Nullable Sql statement(String name) {
    Statement statement = session.statement(name);
    return statement == null || statement.types().length > 0 ? null : statement.sql();
  }

  @Override
  public boolean isFree(String name) {
    return session.textOf(name) == null
        && (client.answered != null || loneParse
            ? session.hasRoomFor(MessageBatch.MAX_LENGTH)
            : session.hasAmpleRoom());
  }
}
