package dev.pgquiver.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.shortcut.Answer;
import dev.pgquiver.shortcut.Change;
import dev.pgquiver.shortcut.Lesson;
import dev.pgquiver.shortcut.Rehearsal;
import dev.pgquiver.shortcut.Rule;
import dev.pgquiver.shortcut.Script;
import dev.pgquiver.shortcut.SessionView;
import dev.pgquiver.shortcut.Verdict;
import dev.pgquiver.sql.Dialect;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.SessionState;
import dev.pgquiver.state.Statement;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Answers by the rules of {@link Rehearsal} what needs no server. */
final class Shortcuts implements SessionView {
  /** With a server to spare, one checks a statement this often. */
  private static final long DESCRIPTION_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final Client client;
  private final SessionState session;
  private final PoolKnowledge pool;
  private final SessionObserver observer;

  /** The terms of the batch at hand. */
  private char status = Backend.IDLE;

  private boolean describes;

  Shortcuts(Client client, SessionState session, PoolKnowledge pool, SessionObserver observer) {
    this.client = client;
    this.session = session;
    this.pool = pool;
    this.observer = observer;
  }

  /** Null if the batch at hand needs a server, from whose reply it may then learn. */
  @Nullable Answer answer(Policy policy, char before, long now) {
    status = before;

    // What an edge sends unanswered it will learn from, so that must be fresh.
    describes = policy.sharesDescriptions() && !client.edgeAnswers();
    Script script = policy.config().answersEarly() ? client.script(this) : null;
    Verdict verdict = script == null ? null : Rehearsal.of(script, this, pool.facts(), now);
    if (script == null || !(verdict instanceof Answer answer)) {
      client.lesson = verdict instanceof Lesson lesson ? lesson : null;
      return null;
    }
    give(script, answer, now);
    return answer;
  }

  /**
   * Takes the edge's Answered message. A batch that only concerns statements is taken as it was
   * told, and checked when those are used; any other is left at hand.
   *
   * @param mayTake whether the server, if there is one, need not see such a batch
   */
  void startCheck(char before, boolean hasServer, boolean mayTake, long now) {
    AnsweredBatch batch = client.startCheck();
    status = client.isOwedAnError() ? Backend.IN_TRANSACTION : before;
    // A ping restarts the idle limits of a server.
    boolean needsNoServer = batch.rule.needsNoServer() && !(hasServer && batch.rule == Rule.PING);
    Script script = needsNoServer && mayTake && !session.isPinned() ? client.script(this) : null;
    Answer answer =
        script == null
            ? null
            : Rehearsal.asTold(script, this, pool.facts(), batch.description(), now);
    if (script != null && answer != null) {
      give(script, answer, now);
    }
  }

  private void give(Script script, Answer answer, long now) {
    client.noteTrip(answer.rule());
    client.skip(script.length());
    answer.changes().forEach(this::apply);
    answer.runs().forEach(sql -> observer.answered(sql, now));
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
    Lesson lesson = client.lesson;
    client.lesson = null;
    if (lesson != null && !session.isPinned()) {
      lesson.finish(this, now);
    }
  }

  private void apply(Change change) {
    if (change instanceof Change.Prepare prepare) {
      observer.count(SessionObserver.Count.CLIENT_PARSE);
      session.put(
          prepare.name(),
          new Statement(prepare.sql(), prepare.types(), session.settings().parseScope()));
    } else if (change instanceof Change.Close close) {
      session.put(close.name(), null);
    } else if (change instanceof Change.CloseAll) {
      session.removeNamedStatements();
    } else if (change instanceof Change.Vouch vouch) {
      requireNonNull(session.statement(vouch.name())).noteVouched(vouch.description());
    } else if (change instanceof Change.Assign assign) {
      session.assign(assign.setting(), assign.value());
    } else if (change instanceof Change.Reset reset) {
      session.reset(reset.setting());
    } else if (change instanceof Change.ResetAll) {
      session.resetAll();
    } else if (change instanceof Change.DiscardAll) {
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

  /** A held BEGIN has no server, and nothing is held with it. */
  @Override
  public boolean allows(Rule rule) {
    return switch (rule) {
      // Only a server can tell what becomes of a privileged setting when the role changes.
      case SET, RESET -> status == Backend.IDLE && session.privileged().isEmpty();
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
  public Change.@Nullable Prepare justPrepared() {
    // Only an edge knows when nothing has run; it has answered the Describe at hand.
    if (client.answered == null || client.in.type() != 'D') {
      return null;
    }
    String name = Wire.readName(client.in.body().skipBytes(1));
    Statement statement = session.statement(name);
    return statement == null ? null : new Change.Prepare(name, statement.sql(), statement.types());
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
            ? session.hasRoomFor(Script.MAX_LENGTH)
            : session.hasAmpleRoom());
  }
}
