package dev.pgquiver.core.session;

import dev.pgquiver.core.earlyreply.EarlyReply;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.SessionState;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/**
 * Answers what needs no server, between transactions. That includes a BEGIN, which is held back.
 */
final class LocalReplies {
  private final ClientStream client;
  private final SessionState session;
  private final Routing routing;
  private final PoolView pool;
  private final SessionObserver observer;
  final EarlyReplies earlyReplies;
  final RuleGuard rules;
  private @Nullable HeldBegin held;

  /** A batch has been refused, and its Sync has yet to come. */
  private boolean skipping;

  LocalReplies(
      ClientStream client,
      SessionState session,
      Routing routing,
      PoolView pool,
      SessionObserver observer) {
    this.client = client;
    this.session = session;
    this.routing = routing;
    this.pool = pool;
    this.observer = observer;
    this.rules = new RuleGuard(client, pool);
    this.earlyReplies = new EarlyReplies(client, session, pool, observer);
  }

  /** Whether the client, too, believes that it is between transactions. */
  boolean isIdle() {
    return held == null && !skipping;
  }

  @Nullable HeldBegin held() {
    return held;
  }

  /** Clears the held BEGIN when a server connection takes it, or restores it if that has failed. */
  void setHeld(@Nullable HeldBegin begin) {
    held = begin;
  }

  private char status() {
    return held == null
        ? ServerMessages.IDLE
        : held.failed() ? ServerMessages.FAILED : ServerMessages.IN_TRANSACTION;
  }

  /** Deals with a message whose body does not matter. Returns whether this is one. */
  boolean answerUnread() {
    char type = client.in.type();
    if (type == 'S') {
      skipping = false;
      client.consume();
      client.ready(status());
    } else if (skipping || type == 'H' || type == 'd' || type == 'c' || type == 'f') {
      client.ignore();
    } else {
      return false;
    }
    return true;
  }

  /** Returns false if the message at hand needs a server. */
  boolean answer(Policy policy, boolean hasServer, long now) {
    client.recorder = null;
    if (client.in.type() == EdgeProtocol.HITS) {
      client.takeHits(now);
      return true;
    }
    PgError owed = client.takeOwed();
    if (owed != null) {
      held = client.commits() ? null : held;
      refuse(owed);
      return true;
    }
    if (client.in.type() == EdgeProtocol.ANSWERED) {
      earlyReplies.startCheck(status(), hasServer, true, now);
      return true;
    }
    if (client.in.type() == EdgeProtocol.ANSWERED_BEGIN) {
      follow(earlyReplies.takeAnsweredBegin(status(), now));
      return true;
    }
    Sql first = client.text();
    if (first == null) {
      return client.in.type() == 'C' && !hasServer && close();
    }

    EarlyReply answer =
        mayNeedNoServer(first) ? earlyReplies.answer(policy, status(), hasServer, now) : null;
    if (answer != null) {
      follow(answer);
      return true;
    }
    observer.announced(first);
    PgError denial = rules.denialOfFirst(first, status());
    if (denial != null) {
      refuse(denial);
      return true;
    }
    client.noteTrip(RequestKind.of(first));
    return client.in.type() == 'Q' && query(first, policy, now);
  }

  private void follow(EarlyReply answer) {
    if (answer.rule() == RequestKind.BEGIN) {
      held = new HeldBegin(answer.runs().get(0), false);
    } else if (answer.status() == ServerMessages.IDLE) {
      held = null;
    }
  }

  private boolean mayNeedNoServer(Sql first) {
    Inbox in = client.in;
    return first.utilities() != null
        || first.isBegin()
        || (client.onlyParses() && in.size() > Wire.HEADER + in.length());
  }

  /** A transaction has been settled. */
  void learn(long now) {
    earlyReplies.learn(now);
  }

  /** A routing command, or the end of a transaction that PostgreSQL has not seen. */
  private boolean query(Sql sql, Policy policy, long now) {
    if (sql.command() != null) {
      try {
        routing.answer(sql.command(), policy.config(), client.out.buffer());
      } catch (PgException wrong) {
        refuse(wrong.error());
        return true;
      }
    } else if (held != null
        && (sql.ending() == Sql.Ending.COMMIT || sql.ending() == Sql.Ending.ROLLBACK)) {
      ServerMessages.commandComplete(
          client.out.buffer(), held.failed() ? "ROLLBACK" : sql.ending().name());
      held = null;
    } else {
      return false;
    }
    client.consume();
    session.put("", null);
    observer.answered(sql, now);
    client.ready(status());
    return true;
  }

  private boolean close() {
    ByteBuf body = client.in.body();
    if (Wire.readByte(body) != 'S') {
      return false;
    }
    session.put(Wire.readName(body), null);
    client.consume();
    Wire.empty(client.out.buffer(), '3');
    return true;
  }

  /** Fails the batch that waited for a server, as a server would have. */
  void refuse(PgError error) {
    char type = client.in.type();
    error.asError().write(client.out.buffer());
    observer.refused(error.code());
    if (held != null) {
      held = new HeldBegin(held.sql(), true);
    }
    if (type == 'Q' || (type == 'P' && Wire.readName(client.in.body()).isEmpty())) {
      session.put("", null);
    }
    client.consume();
    skipping = !ClientMessages.endsBatch(type);
    if (!skipping) {
      client.ready(status());
    }
  }
}
