package dev.pgquiver.server;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Effect;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Step;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import java.io.ByteArrayOutputStream;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Passes a client's messages to its server, and says what reply each will get. */
final class Requests {
  /** Two names and a little more: enough of a Bind to forward it. */
  static final int BIND_HEAD = Wire.MAX_SMALL_MESSAGE;

  private static final int MAX_DUE = 10_000;
  private static final int MAX_PORTALS = 10_000;

  /** A client that never stops pipelining still gives its server up this often. */
  private static final long TURN_NANOS = MILLISECONDS.toNanos(100);

  private final Exchange exchange;
  private final Session session;
  private final Inbox in;
  private final Outbox server;
  private final Preparer preparer;

  /** The portals whose statements are not inert. */
  private @Nullable Map<String, Sql> portals;

  private @Nullable Sql lastBound;
  boolean needsBytes;

  Requests(Exchange exchange) {
    this.exchange = exchange;
    this.session = exchange.session;
    this.in = session.client.in;
    this.server = exchange.server.out;
    this.preparer = new Preparer(exchange);
  }

  /**
   * Deals with the message at hand. Returns false if it must wait, for replies or for more of it.
   */
  boolean forward(char type) {
    needsBytes = false;
    if (exchange.copying) {
      return copy(type);
    }
    if (exchange.holding) {
      return false;
    }
    if (exchange.due.size() >= MAX_DUE) {
      exchange.hold();
      return false;
    }
    boolean strayCopy = type == 'd' || type == 'c' || type == 'f';
    if (strayCopy || (exchange.due.isSkipping() && type != 'S')) {
      return drop(type);
    }
    needsBytes = !in.has(type == 'B' || type == 'F' ? BIND_HEAD : Sql.MAX_TEXT);
    if (needsBytes) {
      return false;
    }
    if (exchange.lostStartupSettings) {
      Asides.restoreStartupSettings(exchange);
      preparer.endBatch();
    }
    switch (type) {
      case 'Q' -> query(session.next.take());
      case 'P' -> {
        preparer.alias(session.next.peek());
        preparer.parse(session.next.take());
      }
      case 'B' -> bind();
      case 'D' -> describe();
      case 'E' -> execute();
      case 'C' -> close();
      case 'H' -> in.pass(server);
      case 'S', 'F' -> {
        if (type == 'F') {
          exchange.server.tainted = true;
        }
        pass(type);
        endBatch();
      }
      default -> throw PgException.protocol("this message cannot come inside a transaction");
    }
    return !needsBytes;
  }

  private void pass(char type) {
    exchange.expect(new Expected(type, false));
    in.pass(server);
  }

  private boolean drop(char type) {
    session.next.forget();
    if (Frontend.endsBatch(type)) {
      session.edge.noteNoReady(1);
    }
    in.pass(Inbox.Sink.DISCARD);
    return true;
  }

  /** The server would ignore a Sync here, so it is not sent and no reply is ever in doubt. */
  private boolean copy(char type) {
    if (type == 'S' || type == 'H') {
      return drop(type);
    }
    if (type != 'd' && type != 'c' && type != 'f') {
      throw PgException.protocol(
          "unexpected message type " + (int) type + " during COPY from stdin");
    }
    needsBytes = type != 'd' && !in.has(Wire.MAX_SMALL_MESSAGE);
    if (needsBytes) {
      return false;
    }
    in.pass(server);
    if (type != 'd') {
      exchange.copying = false;
      exchange.hold();
    }
    return true;
  }

  private void endBatch() {
    preparer.endBatch();

    if (exchange.unsettled
        || exchange.needsInspection()
        || session.membership.choosesEachBatch()
        || session.now - exchange.startedAt > TURN_NANOS) {
      exchange.hold();
    }
    exchange.unsettled = false;
  }

  private void query(Sql sql) {
    if (sql.command() != null && !exchange.due.isEmpty()) {
      // The transaction may be about to end, and then the command is in order.
      exchange.hold();
      return;
    }
    session.activity.start(sql, session.now);
    if (refuses(sql, true)) {
      preparer.endBatch();
      return;
    }
    if (sql.isInert()) {
      exchange.expect(new Results('Q', exchange, sql, Set.of()));
      in.pass(server);
    } else {
      accompany(sql);
    }
    endBatch();
  }

  private void accompany(Sql sql) {
    Footprint footprint = exchange.footprint();
    footprint.note(sql, exchange);
    boolean inBatch = exchange.due.isBatchOpen();
    // Without a Sync, a failed alias would make the server skip the query and wait for one.
    if (preparer.alias(sql) && !inBatch) {
      Frontend.sync(exchange.send(new Expected('S', true)));
    }
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    Set<Integer> inserted = new HashSet<>();
    int copied = 0;
    for (Step step : sql.steps()) {
      for (String followUp : footprint.followUps(step, session)) {
        text.write(sql.text(), copied, step.end() - copied);
        text.writeBytes((";" + followUp).getBytes(US_ASCII));
        copied = step.end();
        inserted.add(step.index() + inserted.size() + 1);
      }
    }
    exchange.expect(new Results('Q', exchange, sql, inserted));
    if (inserted.isEmpty()) {
      in.pass(server);
    } else {
      text.write(sql.text(), copied, sql.text().length - copied);
      in.pass(Inbox.Sink.DISCARD);
      Frontend.query(server.buffer(), text.toByteArray());
    }
    exchange.unsettled |= changesCourse(sql);
  }

  /** Whether what the client sends next can be understood only once this has been answered. */
  private static boolean changesCourse(Sql sql) {
    return sql.has(Effect.COPY_IN)
        || sql.steps().stream()
            .anyMatch(
                step ->
                    step.kind() == Step.Kind.DEALLOCATE || step.kind() == Step.Kind.DISCARD_ALL);
  }

  /** A transaction stays on its server. */
  private boolean refuses(Sql sql, boolean simple) {
    if (sql.command() == null && (sql.hint() == null || session.pool.shards() == 1)) {
      return false;
    }
    PgError error;
    try {
      int shard = exchange.server.backend.shard();
      if (sql.command() == null
          && Routing.shardOf(requireNonNull(sql.hint()), session.pool) == shard) {
        return false;
      }
      if (sql.command() != null && sql.command().value() == null && simple && exchange.isQuiet()) {
        in.pass(Inbox.Sink.DISCARD);
        session.routing.answer(sql.command(), session.pool, session.client.out.buffer());
        session.ready(exchange.status);
        return true;
      }
      error =
          PgError.error(
              "25001",
              sql.command() != null
                  ? "routing commands work only as simple queries outside a transaction; end it"
                      + " first"
                  : "this transaction is on shard "
                      + shard
                      + " and cannot use another; end it first");
    } catch (PgException wrong) {
      error = wrong.error();
    }
    in.pass(Inbox.Sink.DISCARD);
    Asides.fail(exchange, simple, error, null);
    return true;
  }

  private void bind() {
    ByteBuf body = in.body();
    String portal = Wire.readName(body);
    String name = Wire.readName(body);
    Statement statement = preparer.lookUp(name);
    needsBytes =
        statement != null && !statement.sql.settingParameters().isEmpty() && !in.has(Sql.MAX_TEXT);
    if (needsBytes || (statement != null && refuses(statement.sql, false))) {
      return;
    }
    String serverName = preparer.serverName(name, false);
    if (serverName == null) {
      return;
    }
    session.traffic.binds++;
    // A statement that only the server knows could be anything.
    Sql sql =
        statement != null
            ? statement.sql
            : session.carried.serverNames.contains(name) ? Sql.oversized(new byte[0], false) : null;
    if (sql != null) {
      noteBound(portal, sql, body);
    }
    if (serverName.equals(name)) {
      pass('B');
      return;
    }
    int rest = in.bodyStart() + portal.length() + name.length() + 2;
    ByteBuf out =
        exchange.send(
            new Expected('B', false) {
              @Override
              boolean intercept(PgError error, Outbox client) {
                // Code that we could not see has dropped the pooler's statements.
                exchange.session.mustClose |= statement != null && error.code().equals("26000");
                return false;
              }
            });
    out.writeByte('B').writeInt(4 + in.length() + serverName.length() - name.length());
    Wire.writeName(out, portal);
    Wire.writeName(out, serverName);
    in.passFrom(rest, server);
  }

  private void noteBound(String portal, Sql sql, ByteBuf values) {
    lastBound = sql;
    session.activity.start(sql, session.now);
    if (sql.isInert()) {
      if (portals != null) {
        portals.remove(portal);
      }
      return;
    }
    if (portals == null) {
      portals = new HashMap<>();
    }
    if (portals.size() >= MAX_PORTALS) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "a transaction can open " + MAX_PORTALS + " portals that change the session; close some");
    }
    portals.put(portal, sql);
    exchange.footprint().note(sql, exchange);
    if (!sql.settingParameters().isEmpty()) {
      noteBoundSettings(sql.settingParameters(), values);
    }
    exchange.footprint().bound = true;
  }

  /** Text has the same bytes in both formats. */
  private void noteBoundSettings(List<Integer> wanted, ByteBuf values) {
    try {
      Wire.readBytes(values, 2 * Wire.readShort(values));
      int count = Math.min(Wire.readShort(values), Collections.max(wanted));
      for (int number = 1; number <= count; number++) {
        byte[] value = Wire.readBytes(values, Math.max(0, Wire.readInt(values)));
        if (wanted.contains(number) && value.length < 200) {
          exchange.footprint().noteSetting(new String(value, UTF_8).toLowerCase(Locale.ROOT));
        }
      }
    } catch (PgException beyondWhatHasArrived) {
      exchange.footprint().pins.add(Pin.UNNAMED_SETTING);
    }
  }

  private void describe() {
    ByteBuf body = in.body();
    if (Wire.readByte(body) != 'S') {
      pass('D');
      return;
    }
    String serverName = preparer.serverName(Wire.readName(body), true);
    if (serverName != null) {
      in.pass(Inbox.Sink.DISCARD);
      Frontend.describe(exchange.send(new Expected('D', false)), 'S', serverName);
    }
  }

  private void execute() {
    Sql sql = portals == null ? null : portals.get(Wire.readName(in.body()));
    if (sql == null) {
      exchange.expect(
          exchange.footprint == null || lastBound == null
              ? new Expected('E', false)
              : new Results('E', exchange, lastBound, Set.of()));
      in.pass(server);
      return;
    }
    preparer.alias(sql);
    exchange.expect(new Results('E', exchange, sql, Set.of()));
    in.pass(server);
    for (Step step : sql.steps()) {
      exchange
          .footprint()
          .followUps(step, session)
          .forEach(followUp -> Asides.run(exchange, followUp));
    }
    if (changesCourse(sql)) {
      exchange.hold();
    }
  }

  private void close() {
    ByteBuf body = in.body();
    boolean statement = Wire.readByte(body) == 'S';
    if (statement) {
      preparer.close(Wire.readName(body));
    } else {
      pass('C');
    }
  }
}
