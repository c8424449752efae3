package dev.pgquiver.server;

import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Step;
import dev.pgquiver.state.StatementCache;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a client's prepared statements true on whichever server it has. A named statement gets a
 * name of the pooler's, under which other clients with the same statement share it.
 */
final class Preparer {
  private final Exchange exchange;
  private final Session session;
  private final Carried carried;
  private final ServerConnection server;
  private final Inbox in;

  /** The unnamed statement that the open batch has put on the server. */
  private @Nullable Statement unnamedInBatch;

  private @Nullable Statement justPrepared;

  Preparer(Exchange exchange) {
    this.exchange = exchange;
    this.session = exchange.session;
    this.carried = session.carried;
    this.server = exchange.server;
    this.in = session.client.in;
  }

  void endBatch() {
    unnamedInBatch = null;
    justPrepared = null;
  }

  @Nullable Statement lookUp(String name) {
    return name.isEmpty() && unnamedInBatch != null ? unnamedInBatch : carried.statement(name);
  }

  /** Settings that changed in this transaction are not known yet, so nothing is shared then. */
  private String scope() {
    return exchange.footprint != null && exchange.footprint.parsingChanged
        ? "session " + session.id
        : carried.settings.parseScope();
  }

  /**
   * Forwards the client's Parse. It always reaches the server, which alone knows if it is valid.
   */
  void parse(Sql sql) {
    ByteBuf body = in.body();
    String name = Wire.readName(body);
    boolean oversized = in.length() > Sql.MAX_TEXT;
    Statement statement =
        new Statement(
            sql,
            oversized ? new int[0] : Statement.readTypes(body.skipBytes(sql.text().length + 1)),
            scope());
    statement.oversized = oversized;
    session.traffic.clientParses++;
    session.traffic.serverParses++;
    if (name.isEmpty()) {
      exchange.expect(unnamed('P', false, statement));
      in.pass(server.out);
      return;
    }
    exchange.unsettled = true;
    if (carried.statement(name) != null) {
      Asides.alias(exchange, Sql.identifier(name), new byte[0]);
    } else if (oversized || carried.serverNames.contains(name)) {
      carried.noteServerName(name, true);
      exchange.footprint().holdings = true;
      session.mustClose |= name.startsWith(StatementCache.PREFIX);
    } else {
      parseShared(name, statement);
      return;
    }
    exchange.expect(new Expected('P', false));
    in.pass(server.out);
  }

  private void parseShared(String name, Statement statement) {
    in.pass(Inbox.Sink.DISCARD);
    if (!carried.hasRoomFor(statement)) {
      Asides.fail(
          exchange,
          false,
          PgError.error(
              PgError.LIMIT_EXCEEDED,
              "a session can keep "
                  + Carried.MAX_STATEMENTS
                  + " prepared statements with "
                  + (Carried.MAX_STATEMENT_BYTES >> 20)
                  + " MB of text; close some"),
          null);
      return;
    }
    carried.put(name, statement);
    statement.shape =
        prepare(statement, statement.key(), false, () -> carried.put(name, null)).shape();
  }

  private Expected unnamed(char request, boolean swallowed, @Nullable Statement statement) {
    unnamedInBatch = statement;
    return new Expected(request, swallowed) {
      @Override
      void succeeded() {
        carried.unnamed = statement;
        server.unnamed = statement;
      }

      @Override
      void undo(boolean failed) {
        if (failed) {
          server.unnamed = null;
        }
        if (failed && !swallowed) {
          carried.unnamed = null;
        }
      }
    };
  }

  private StatementCache.Entry prepare(
      Statement statement, StatementCache.Key key, boolean swallowed, Runnable undo) {
    StatementCache.Entry entry =
        server.statements.add(key, session.pool.config().maxPreparedStatements());
    closeGarbage();
    exchange.unsettled = true;
    Frontend.parse(
        exchange.send(
            new Expected('P', swallowed) {
              @Override
              boolean intercept(PgError error, Outbox client) {
                if (error.code().startsWith("42")) {
                  session.user.loginPool().notePrepared(key, false);
                }
                return false;
              }

              @Override
              void succeeded() {
                session.user.loginPool().notePrepared(key, true);
              }
            }),
        entry.name(),
        statement.sql.text(),
        statement.typesForParse());
    Frontend.describe(
        exchange.send(
            new Expected('D', true) {
              @Override
              boolean watches(char type) {
                return type == 't' || type == 'T' || type == 'n';
              }

              @Override
              void observe(char type, ByteBuf body) {
                Statement.describe(entry.shape(), type, body);
              }

              /** Also reached when the Parse failed, since this is then skipped. */
              @Override
              void undo(boolean failed) {
                server.statements.forget(entry);
                if (failed) {
                  server.statements.garbage().add(entry.name());
                }
                undo.run();
              }
            }),
        'S',
        entry.name());
    return entry;
  }

  private void closeGarbage() {
    List<String> garbage = server.statements.garbage();
    for (String name : garbage) {
      Frontend.close(
          exchange.send(
              new Expected('C', true) {
                @Override
                void undo(boolean failed) {
                  garbage.add(name);
                }
              }),
          'S',
          name);
    }
    garbage.clear();
  }

  /**
   * The name under which the server has a statement that the client is about to use. Returns null
   * if the client's message must wait, or has been answered with an error.
   */
  @Nullable String serverName(String name, boolean onlyDescribed) {
    Statement used = lookUp(name);
    if (used != null) {
      alias(used.sql);
    }
    if (name.isEmpty()) {
      return bringUnnamed() ? "" : null;
    }
    Statement statement = carried.statement(name);
    if (statement == null) {
      return name.startsWith(StatementCache.PREFIX) && !carried.serverNames.contains(name)
          ? Asides.MISSING
          : name;
    }
    StatementCache.Shape shape = statement.shape;
    StatementCache.Entry entry = server.statements.get(statement.key());
    if (entry != null && shape != null && entry.shape().fits(shape)) {
      return entry.name();
    }
    StatementCache.Key key = statement.key().in(scope());
    entry = server.statements.get(key);
    boolean fresh = justPrepared == statement;
    justPrepared = null;
    if (entry != null
        && shape != null
        && (entry.shape().fits(shape) || (fresh && entry.shape().columns == shape.columns))) {
      return entry.name();
    }
    // PostgreSQL does not check such a statement again to describe it, even in a failed
    // transaction.
    if (onlyDescribed && statement.isDescribedByItsTypes()) {
      return Asides.standIn(exchange, statement.typesForParse());
    }
    if (fresh) {
      // The client would read the rows by a description that no longer holds.
      in.pass(Inbox.Sink.DISCARD);
      Asides.fail(
          exchange,
          false,
          PgError.error(PgError.NOT_SUPPORTED, "cached plan must not change result type"),
          "RevalidateCachedQuery");
      return null;
    }
    session.traffic.serverParses++;
    entry = prepare(statement, key, true, () -> statement.shape = shape);
    if (shape == null) {
      statement.shape = entry.shape();
      return entry.name();
    }
    justPrepared = statement;
    exchange.hold();
    return null;
  }

  private boolean bringUnnamed() {
    if (unnamedInBatch != null) {
      return true;
    }
    if (exchange.due.awaitsReady()) {
      // Which statement is the unnamed one depends on how those batches end.
      exchange.hold();
      return false;
    }
    Statement statement = carried.unnamed;
    if (server.unnamed == statement) {
      return true;
    }
    if (statement == null || statement.oversized) {
      Frontend.close(exchange.send(unnamed('C', true, null)), 'S', "");
    } else {
      Frontend.parse(
          exchange.send(unnamed('P', true, statement)), "", statement.sql.text(), statement.types);
    }
    return true;
  }

  /** Forwards the client's Close of a statement. The shared one stays for others. */
  void close(String name) {
    Statement statement = carried.statement(name);
    exchange.unsettled = true;
    if (name.isEmpty()) {
      exchange.expect(unnamed('C', false, null));
    } else {
      carried.put(name, null);
      if (statement == null && !carried.pins.isEmpty()) {
        exchange.footprint().holdings = true;
      }
      exchange.expect(
          new Expected('C', false) {
            @Override
            void undo(boolean failed) {
              carried.put(name, statement);
            }
          });
    }
    in.pass(Inbox.Sink.DISCARD);
    Frontend.close(
        server.out.buffer(), 'S', name.startsWith(StatementCache.PREFIX) ? Asides.MISSING : name);
    if (name.isEmpty()) {
      exchange.hold();
    }
  }

  /** Lets SQL find the protocol's statements that it names. Returns whether that could fail. */
  boolean alias(Sql sql) {
    if (sql.steps().isEmpty()) {
      return false;
    }
    boolean fallible = false;
    Set<String> done = new HashSet<>();
    for (Step step : sql.steps()) {
      boolean names =
          step.kind() == Step.Kind.DEALLOCATE
              || step.kind() == Step.Kind.PREPARE
              || step.kind() == Step.Kind.EXECUTE;
      Statement statement = names && !step.name().isEmpty() ? carried.statement(step.name()) : null;
      if (statement == null || !done.add(step.name())) {
        continue;
      }
      if (step.kind() != Step.Kind.EXECUTE) {
        Asides.alias(exchange, step.name(), new byte[0]);
      } else if (exchange.status != Backend.FAILED) {
        exchange.footprint().note(statement.sql, exchange);
        Asides.alias(exchange, step.name(), statement.sql.text(), statement.typesForParse());
        fallible = true;
      }
    }
    return fallible;
  }
}
