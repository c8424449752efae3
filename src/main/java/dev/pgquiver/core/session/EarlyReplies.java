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
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Statement;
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

  EarlyReplies(ClientStream client, SessionState session, PoolView pool, SessionObserver observer) {
    this.client = client;
    this.session = session;
    this.pool = pool;
    this.observer = observer;
  }

  /** Null if the batch at hand must go to PostgreSQL, whose reply may then be recorded. */
  @Nullable EarlyReply answer(Policy policy, char before, long now) {
    status = before;

    // What an edge sends unanswered it will learn from, so that must be fresh.
    describes = policy.sharesDescriptions() && !client.edgeAnswers();
    MessageBatch batch = policy.config().answersEarly() ? client.batch(this) : null;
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
  void startCheck(char before, boolean hasServer, boolean mayTake, long now) {
    AnsweredBatch answered = client.startCheck();
    status = client.isOwedAnError() ? ServerMessages.IN_TRANSACTION : before;
    // A ping restarts the idle limits of a server.
    boolean needsNoServer =
        answered.rule.needsNoServer() && !(hasServer && answered.rule == RequestKind.PING);
    MessageBatch batch =
        needsNoServer && mayTake && !session.isPinned() ? client.batch(this) : null;
    EarlyReply answer =
        batch == null
            ? null
            : EarlyReplyPlanner.asTold(batch, this, pool.replyCache(), answered.description(), now);
    if (batch != null && answer != null) {
      give(batch, answer, now);
    }
  }

  void give(MessageBatch batch, EarlyReply answer, long now) {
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
  void apply(EarlyReply answer, long now) {
    answer.changes().forEach(this::apply);
    answer.runs().forEach(sql -> observer.answered(sql, now));
  }

  private void apply(SessionChange change) {
    if (change instanceof SessionChange.Prepare prepare) {
      observer.count(SessionObserver.Count.CLIENT_PARSE);
      session.put(
          prepare.name(),
          new Statement(prepare.sql(), prepare.types(), session.settings().parseScope()));
    } else if (change instanceof SessionChange.Close close) {
      session.put(close.name(), null);
    } else if (change instanceof SessionChange.CloseAll) {
      session.removeNamedStatements();
    } else if (change instanceof SessionChange.Vouch vouch) {
      requireNonNull(session.statement(vouch.name())).noteVouched(vouch.description());
    } else if (change instanceof SessionChange.Assign assign) {
      session.assign(assign.setting(), assign.value());
    } else if (change instanceof SessionChange.Reset reset) {
      session.reset(reset.setting());
    } else if (change instanceof SessionChange.ResetAll) {
      session.resetAll();
    } else if (change instanceof SessionChange.DiscardAll) {
      session.discardAll();
    } else {
      session.forgetSequences();
    }
  }

  @Override
  public Object owner() {
    return pool.owner();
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
  public @Nullable String scope() {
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
        && (client.answered != null
            ? session.hasRoomFor(MessageBatch.MAX_LENGTH)
            : session.hasAmpleRoom());
  }
}
