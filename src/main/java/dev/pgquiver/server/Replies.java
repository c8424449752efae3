package dev.pgquiver.server;

import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.transport.Outbox;
import org.jspecify.annotations.Nullable;

/** Passes a server's messages to the client, less those that the pooler asked for. */
final class Replies {
  private static final String KNOWN = "123CDEGHINSTVZcdnstA";

  private Replies() {}

  /** Reads until the server's bytes run out or the exchange is over. */
  static void read(Exchange exchange) {
    Session session = exchange.session;
    Inbox in = exchange.server.in;
    Outbox client = session.client.out;
    while (in.next()) {
      char type = in.type();
      Expected expected = exchange.due.head();
      if (type == 'D' && expected != null) {
        in.pass(expected.isSwallowed() ? Inbox.Sink.DISCARD : client);
        continue;
      }
      if (KNOWN.indexOf(type) < 0) {
        throw PgException.protocol(
            "backend \""
                + exchange.server.backend.name()
                + "\" sent a message of the unknown type "
                + (int) type);
      }
      boolean watched = expected != null && expected.watches(type);
      boolean readsWhole =
          watched
              || type == 'Z'
              || type == 'S'
              || type == 'A'
              || (type == 'E' && in.length() <= ServerConnection.MAX_READ);
      if (readsWhole && !in.isWhole(ServerConnection.MAX_READ)) {
        return;
      }
      if (type == 'S') {
        exchange.server.report(in.take());
      } else if (type == 'A') {
        session.listening.fromServer(in.take());
      } else if (type == 'E') {
        error(
            exchange, expected, readsWhole ? PgError.read(in.body()) : PgError.error("XX000", ""));
      } else if (expected == null) {
        if (type != 'N') {
          throw PgException.protocol(
              "backend \""
                  + exchange.server.backend.name()
                  + "\" sent a reply that nothing asked for");
        }
        in.pass(client);
      } else if (type == 'Z') {
        if (ready(exchange, expected)) {
          return;
        }
      } else {
        boolean swallowed = expected.isSwallowed();
        if (watched) {
          expected.observe(type, in.body());
        }
        in.pass(swallowed ? Inbox.Sink.DISCARD : client);
        exchange.copying |= type == 'G';
        exchange.due.accept(type);
      }
      if (exchange.due.isEmpty()) {
        exchange.holding = false;
      }
    }
  }

  private static void error(Exchange exchange, @Nullable Expected expected, PgError error) {
    Session session = exchange.session;
    Outbox client = session.client.out;
    if (expected == null || error.isFatal()) {
      throw new PgException(error.asFatal());
    }
    exchange.copying = false;
    exchange.errorCode = error.code();
    if (exchange.footprint != null) {
      exchange.footprint.noteRollback();
    }
    boolean replaced = expected.intercept(error, client);
    if (!replaced && exchange.timeout != null && error.code().equals(PgError.CANCELED)) {
      exchange.timeout.write(client.buffer());
      replaced = true;
    }
    if (replaced) {
      session.traffic.poolerErrors++;
    } else {
      session.traffic.serverErrors++;
    }
    exchange.server.in.pass(replaced ? Inbox.Sink.DISCARD : client);
    session.edge.noteNoReady(exchange.due.accept('E'));
  }

  /** Returns whether this ReadyForQuery ends the exchange. */
  private static boolean ready(Exchange exchange, Expected expected) {
    Session session = exchange.session;
    ServerConnection server = exchange.server;
    char status =
        server.in.length() == 1 ? (char) server.in.bytes().getByte(server.in.bodyStart()) : '?';
    if (status != Backend.IDLE && status != Backend.IN_TRANSACTION && status != Backend.FAILED) {
      throw PgException.protocol("the server sent an unknown transaction status");
    }
    boolean swallowed = expected.isSwallowed();
    exchange.status = status;
    exchange.due.accept('Z');
    exchange.holding &= !exchange.due.isEmpty();
    if (swallowed) {
      server.in.pass(Inbox.Sink.DISCARD);
      return false;
    }
    exchange.answered = true;
    count(exchange, session.now);
    if (status != Backend.IDLE && session.mode() == PoolConfig.Mode.STATEMENT) {
      throw PgException.protocol(
          "transaction blocks are not allowed in statement mode; use autocommit, or a pool in"
              + " transaction mode");
    }
    boolean over = exchange.isOver();
    if (over && server.reported != exchange.reportedAtStart) {
      server.reported.forEachChangeFrom(
          exchange.reportedAtStart, (name, value) -> exchange.footprint().noteReported(name));
    }
    if (over && exchange.needsInspection()) {
      server.in.pass(Inbox.Sink.DISCARD);
      session.owesReady = true;
    } else {
      session.carried.report(server.reported, session.client.out);
      session.beforeReady(status);
      server.in.pass(session.client.out);
    }
    return over;
  }

  private static void count(Exchange exchange, long now) {
    Session session = exchange.session;
    session.traffic.queries.record(now - exchange.changedAt);
    session.activity.finish(now - exchange.changedAt, exchange.errorCode, now);
    exchange.changedAt = now;
    exchange.errorCode = null;
    exchange.timeout = null;
    if (exchange.status == Backend.IDLE) {
      session.traffic.transactions.record(now - exchange.transactionSince);
      exchange.transactionSince = now;
    }
  }
}
