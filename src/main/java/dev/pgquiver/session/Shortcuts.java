package dev.pgquiver.session;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.shortcut.Answer;
import dev.pgquiver.shortcut.Change;
import dev.pgquiver.shortcut.Lesson;
import dev.pgquiver.shortcut.Rehearsal;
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
import org.jspecify.annotations.Nullable;

/** Answers by the rules of {@link Rehearsal} for a session that has no server. */
record Shortcuts(Client client, SessionState session, PoolKnowledge pool, SessionObserver observer)
    implements SessionView {
  /** Returns false if the batch at hand needs a server, from whose reply it may then learn. */
  boolean answer(long now) {
    Script script = client.script(this);
    Verdict verdict = script == null ? null : Rehearsal.of(script, this, pool.facts(), now);
    if (script == null || !(verdict instanceof Answer answer)) {
      client.lesson = verdict instanceof Lesson lesson ? lesson : null;
      return false;
    }
    client.skip(script.length());
    answer.changes().forEach(this::apply);
    answer.runs().forEach(sql -> observer.answered(sql, now));
    client.out.buffer().writeBytes(answer.reply());
    if (answer.reported() != reported()) {
      client.report(Reported.of(answer.reported()));
    }
    client.ready(Backend.IDLE);
    return true;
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
      session.put(
          prepare.name(),
          new Statement(prepare.sql(), prepare.types(), session.settings().parseScope()));
    } else if (change instanceof Change.Close close) {
      session.put(close.name(), null);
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
    return Backend.IDLE;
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
    return session.textOf(name) == null && session.hasAmpleRoom();
  }
}
