package dev.pgquiver.server;

import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Step;
import dev.pgquiver.state.Settings;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import java.util.Set;

/**
 * The reply to a client's Query or Execute, whose command tags say which of its steps succeeded.
 */
final class Results extends Expected {
  private final Exchange exchange;
  private final Sql sql;

  /** The positions of the statements that the pooler put into the text. */
  private final Set<Integer> inserted;

  private int completed;
  private int deallocated;

  Results(char request, Exchange exchange, Sql sql, Set<Integer> inserted) {
    super(request, false);
    this.exchange = exchange;
    this.sql = sql;
    this.inserted = inserted;
  }

  @Override
  boolean isSwallowed() {
    return !inserted.isEmpty() && inserted.contains(completed);
  }

  @Override
  boolean watches(char type) {
    return type == 'C' && exchange.footprint != null;
  }

  @Override
  void observe(char type, ByteBuf body) {
    completed++;
    Carried carried = exchange.session.carried;
    switch (Wire.readText(body)) {
      case "ROLLBACK" -> exchange.footprint().noteRollback();
      case "DEALLOCATE" ->
          sql.steps().stream()
              .filter(step -> step.kind() == Step.Kind.DEALLOCATE && !step.name().isEmpty())
              .skip(deallocated++)
              .limit(1)
              .forEach(
                  step -> {
                    carried.put(step.name(), null);
                    carried.noteServerName(step.name(), false);
                  });
      case "DEALLOCATE ALL" -> dropStatements();
      case "DISCARD ALL" -> discardAll();
      default -> {}
    }
  }

  private void dropStatements() {
    exchange.session.carried.removeNamed();
    exchange.server.statements.clear();
  }

  private void discardAll() {
    Session session = exchange.session;
    dropStatements();
    session.carried.settings = session.carried.startup;
    session.listening.remove(session.listening.channels());
    session.membership.pin(
        session.carried.pins.contains(Pin.LIBRARY) ? Set.of(Pin.LIBRARY) : Set.of());
    exchange.server.settings = Settings.NONE;
    exchange.server.tainted = false;
    exchange.server.noteReset();
    exchange.footprint = new Footprint();
    exchange.footprint.discarded = true;
    exchange.footprint.anySetting = request == 'E';
    exchange.lostStartupSettings = request == 'E' && session.carried.startup != Settings.NONE;
  }

  @Override
  boolean intercept(PgError error, Outbox client) {
    // Nothing is hidden after an error, or the ReadyForQuery might be.
    completed = -1;
    return false;
  }

  @Override
  void succeeded() {
    if (request == 'Q') {
      exchange.session.carried.unnamed = null;
      exchange.server.unnamed = null;
    }
  }
}
