package dev.pgquiver.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.state.StatementCache;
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
    String what = "BEGIN, which was answered early,";
    Frontend.parse(exchange.send(vital('P', what)), "", begin.text());
    Frontend.bind(exchange.send(vital('B', what)), "", "");
    Frontend.execute(exchange.send(vital('E', what)), "");
    exchange.server.unnamed = begin;
  }

  private static Expected vital(char request, String what) {
    return new Expected(request, true) {
      @Override
      boolean intercept(PgError error, Outbox client) {
        throw new PgException(
            error.code(),
            what + " failed on the server (" + error.message() + "); reconnect and try again");
      }
    };
  }

  /** DISCARD ALL has committed, so a query of its own disturbs nothing in the client's batch. */
  static void restoreStartupSettings(Exchange exchange) {
    exchange.lostStartupSettings = false;
    exchange.answered = false;
    exchange.server.unnamed = null;
    Frontend.query(
        exchange.send(vital('Q', "restoring the startup settings")),
        exchange.session.carried.startup.restoreAll());
  }

  /** Prepares an empty statement with these parameters, and returns its name. */
  static String standIn(Exchange exchange, int[] types) {
    Frontend.close(exchange.send(new Expected('C', true)), 'S', ASIDE);
    Frontend.parse(exchange.send(new Expected('P', true)), ASIDE, new byte[0], types);
    return ASIDE;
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
    exchange.status = Backend.FAILED;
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
