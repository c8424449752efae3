package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.earlyreply.SessionChange;
import dev.pgquiver.core.earlyreply.SessionEditor;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Statement;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Makes the changes of an early reply to the session at the appliance. */
record StateEditor(SessionState session, SessionObserver observer) implements SessionEditor {
  @Override
  public void prepare(SessionChange.Prepare statement) {
    observer.count(SessionObserver.Count.CLIENT_PARSE);
    session.put(
        statement.name(),
        new Statement(statement.sql(), statement.types(), session.settings().parseScope()));
  }

  @Override
  public void noteVouched(String name, byte[] description) {
    requireNonNull(session.statement(name)).noteVouched(description);
  }

  @Override
  public void close(String name) {
    session.put(name, null);
  }

  @Override
  public void closeNamedStatements() {
    session.removeNamedStatements();
  }

  @Override
  public void assign(String setting, @Nullable String value) {
    session.assign(setting, value);
  }

  @Override
  public void reset(String setting) {
    session.reset(setting);
  }

  @Override
  public void resetAll(Predicate<String> concerned) {
    session.resetAll(concerned);
  }

  @Override
  public void discardAll() {
    session.discardAll();
  }

  @Override
  public void forgetSequences() {
    session.forgetSequences();
  }
}
