package dev.pgquiver.session;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.pool.StatementCache;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/** The messages that the pooler slips in among a client's. Their replies are swallowed. */
final class Asides {
  private static final String ASIDE = StatementCache.PREFIX + "aside";

  /** No statement has this name, so using it makes the server fail the batch. */
  static final String MISSING = StatementCache.PREFIX + "missing";

  private Asides() {}

  /** Runs one statement inside the open batch. If that has failed, the server skips it too. */
  static void run(Exchange exchange, String sql) {
    Frontend.close(exchange.send(new Expected('C', true)), 'S', ASIDE);
    Frontend.parse(exchange.send(new Expected('P', true)), ASIDE, sql.getBytes(UTF_8));
    Frontend.bind(exchange.send(new Expected('B', true)), ASIDE, ASIDE);
    Frontend.execute(exchange.send(new Expected('E', true)), ASIDE);
    Frontend.close(exchange.send(new Expected('C', true)), 'P', ASIDE);
  }

  /**
   * Sends a BEGIN that the client was told has succeeded. There is no Sync after it, so if it fails
   * the server skips the client's statement instead of committing it.
   */
  static void begin(Exchange exchange, Sql begin) {
    Frontend.parse(exchange.send(vital('P')), "", begin.text());
    Frontend.bind(exchange.send(vital('B')), "", "");
    Frontend.execute(exchange.send(vital('E')), "");
    exchange.server.unnamed = begin;
  }

  private static Expected vital(char request) {
    return new Expected(request, true) {
      @Override
      boolean intercept(PgError error, Outbox client) {
        throw new PgException(
            error.code(),
            "BEGIN was answered early but failed on the server ("
                + error.message()
                + "); nothing ran, so reconnect and try again");
      }
    };
  }

  /** Puts the server in a failed transaction, which is where the client believes it is. */
  static void beginFailed(Exchange exchange) {
    Frontend.query(
        exchange.send(
            new Expected('Q', true) {
              @Override
              boolean intercept(PgError error, Outbox client) {
                return true;
              }
            }),
        "BEGIN;SELECT 1 OPERATOR(pg_catalog./) 0");
    exchange.server.unnamed = null;
  }

  /**
   * Answers a client's message with an error of the pooler's. The server is made to fail in its
   * place, so that the transaction is aborted and the rest of the batch skipped.
   */
  static void fail(Exchange exchange, boolean simple, PgError error, @Nullable String routine) {
    ByteBuf out =
        exchange.send(
            new Expected(simple ? 'Q' : 'B', false) {
              @Override
              boolean intercept(PgError original, Outbox client) {
                error.asError().write(client.buffer(), routine);
                return true;
              }
            });
    if (simple) {
      Frontend.query(out, "EXECUTE " + MISSING);
      exchange.server.unnamed = null;
      exchange.hold();
    } else {
      Frontend.bind(out, ASIDE, MISSING);
    }
  }

  /** Gives a statement its client's name on the server, for SQL that refers to it by that name. */
  static void alias(Exchange exchange, String name, byte[] text, int... types) {
    exchange.footprint().aliases.add(name);
    Frontend.close(exchange.send(new Expected('C', true)), 'S', name);
    Frontend.parse(exchange.send(new Expected('P', true)), name, text, types);
  }
}
