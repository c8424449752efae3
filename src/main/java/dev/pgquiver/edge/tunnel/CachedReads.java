package dev.pgquiver.edge.tunnel;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.readcache.Lookup;
import dev.pgquiver.core.readcache.PoolCache;
import dev.pgquiver.core.readcache.SessionTerms;
import dev.pgquiver.core.readcache.Stamp;
import dev.pgquiver.core.readcache.Terms;
import dev.pgquiver.core.sql.Analyzer;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Answers one session's reads from the cache, and stores the results that come with a stamp. */
final class CachedReads {
  /** The messages of a result. Any other shows that it is not to be repeated. */
  private static final String RECORDED = "12tTnDCs";

  final SessionTerms terms = new SessionTerms();
  final KnownStatements statements;
  final HitReport report = new HitReport();
  private final TunnelContext context;
  private final SessionMirror session;
  private final PoolCache pool;
  private final Consumer<TunnelCommand> commands;

  /** Until the appliance has greeted the session: the terms that it has given to a like one. */
  private @Nullable Terms assumed;

  /** Set while the read at hand waits, with the last mark that had come before it. */
  private Lookup.@Nullable Wait waiting;

  private long mark;
  private boolean hasFollowed;
  private boolean mustCross;

  /** The read whose reply is due first. */
  private @Nullable CacheRequest crossed;

  private PoolCache.@Nullable Fetch fetch;
  private @Nullable ByteBuf recorded;
  private boolean suspends;
  private @Nullable Stamp stamp;
  private Map.@Nullable Entry<String, KnownStatements.Known> stampedStatement;

  CachedReads(
      TunnelContext context,
      SessionMirror session,
      PoolCache pool,
      Consumer<TunnelCommand> commands) {
    this.context = context;
    this.session = session;
    this.pool = pool;
    this.commands = commands;
    this.statements = new KnownStatements(session);
  }

  void assume(Terms ofAnother) {
    assumed = ofAnother;
    terms.noteTold(ofAnother);
  }

  /** {@code untouched} says whether the session is still as its login left it. */
  void noteGreeting(Terms told, boolean untouched, long now) {
    pool.noteUse(now);
    if (!told.equals(assumed)) {
      abandon();
      terms.noteTold(untouched ? told : Terms.NONE);
    }
    assumed = null;
  }

  boolean isWaiting() {
    return waiting != null;
  }

  /** Returns whether a read was waiting. It then crosses, so that it can be canceled. */
  boolean stopWaiting() {
    mustCross = waiting != null;
    return mustCross;
  }

  boolean isUsable(long now) {
    return terms.isKnown()
        && session.mayReadCache()
        && (assumed == null || assumed.equals(context.readCache().termsOf(session.startup(), now)));
  }

  /** Returns the batch at hand if it has answered that, which is then still unread. */
  @Nullable CacheRequest answer(Inbox in, Outlet client, long now) {
    abandon();
    Lookup.Wait before = waiting;
    waiting = null;
    if (before == null) {
      mark = pool.lastMark();
      hasFollowed = false;
      mustCross = false;
    }
    CacheRequest request =
        isUsable(now) && client.isWritable() && !mustCross
            ? CacheRequest.read(
                in,
                context.sqlCache(),
                session,
                terms.digest(session.startup(), session.reported()),
                statements)
            : null;
    if (request == null) {
      return null;
    }
    Lookup found = pool.find(request.key(), mark, now);
    if (found instanceof Lookup.Hit hit
        && (!hit.suspends() || session.status == ServerMessages.IDLE)) {
      ServerMessages.ready(client.buffer().writeBytes(hit.reply()), session.status);
      context.readCache().hits.increment();
      if (report.add(request.sql(), now)) {
        commands.accept(new TunnelCommand.Wake(HitReport.EVERY_NANOS, null));
      }
      return request;
    }
    waiting = found instanceof Lookup.Wait wait ? wait : follow(request, before, now);
    if (waiting == null && !request.hasVaryingValue(in.bytes())) {
      crossed = request;
      fetch = pool.fetch(request.key(), request.statement(), now);
      recorded = fetch == null ? null : Unpooled.buffer(128);
    } else if (waiting != null && !waiting.equals(before)) {
      commands.accept(new TunnelCommand.Wake(waiting.until() - now, waiting.latch()));
    }
    return null;
  }

  /** A read waits for one other client's at most. */
  private Lookup.@Nullable Wait follow(
      CacheRequest request, Lookup.@Nullable Wait before, long now) {
    Lookup.Wait running = pool.follow(request.key(), now);
    boolean follows = running != null && (!hasFollowed || running == before);
    hasFollowed |= follows;
    return follows ? running : null;
  }

  /** Reads the body of a Stamp message. */
  void noteStamp(ByteBuf body) {
    stamp = Stamp.read(body);
    session.news.noteStamp(session.database(), stamp);
    if (body.isReadable()) {
      String name = Wire.readName(body);
      byte[] identity = Wire.readBlob(body);
      stampedStatement =
          Map.entry(
              name,
              new KnownStatements.Known(
                  Analyzer.analyze(ByteBufUtil.getBytes(body), session.dialect()), identity, true));
    }
  }

  /** Looks at a reply that is about to go to the client. Returns false if more of it must come. */
  boolean observe(Inbox in, long now) {
    char type = in.type();
    if (type == 'Z' && !in.isWhole(1)) {
      return false;
    }
    if (type == 'Z') {
      finish((char) in.bytes().getByte(in.bodyStart()), now);
    } else if (recorded != null && RECORDED.indexOf(type) >= 0) {
      if (in.length() > PoolCache.MAX_RESULT_BYTES - Wire.HEADER - recorded.writerIndex()) {
        requireNonNull(fetch).end(null, null, now);
        fetch = null;
        abandon();
      } else if (in.has(PoolCache.MAX_RESULT_BYTES)) {
        recorded.writeBytes(in.bytes(), in.bytes().readerIndex(), Wire.HEADER + in.length());
        suspends |= type == 's';
      } else {
        return false;
      }
    } else if (type == 'E' || type == 'N' || type == 'S') {
      abandon();
      stampedStatement = null;
    }
    return true;
  }

  private void finish(char status, long now) {
    if (crossed != null && stamp != null) {
      context.readCache().misses.increment();
    }
    if (fetch != null && recorded != null) {
      fetch.end(stamp, new Lookup.Hit(ByteBufUtil.getBytes(recorded), suspends), now);
      fetch = null;
    } else if (crossed != null && stamp != null) {
      pool.noteCacheable(crossed.statement());
    }
    if (stampedStatement != null) {
      statements.learn(stampedStatement.getKey(), stampedStatement.getValue());
    }
    if (status == ServerMessages.IDLE) {
      terms.noteEnded();
    }
    stampedStatement = null;
    stamp = null;
    abandon();
  }

  /** Nothing is kept of the reply that is due. */
  void abandon() {
    if (fetch != null) {
      fetch.abandon();
    }
    fetch = null;
    crossed = null;
    recorded = null;
    suspends = false;
  }

  /** About how many bytes it keeps in memory. */
  int weight() {
    return terms.weight()
        + statements.weight()
        + report.weight()
        + (recorded == null ? 0 : recorded.capacity());
  }
}
