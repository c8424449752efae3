package dev.pgquiver.core.session.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.core.state.Pin;
import dev.pgquiver.core.state.Reported;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * PostgreSQL's side of the protocol, one message at a time. Like it, it holds replies until a
 * flush.
 */
final class ModelServer {
  private record Portal(String sql, List<String> values) {}

  final Inbox in = new Inbox();
  final Pipe out = new Pipe();
  final ModelSession session;

  /** The SQLSTATE with which the next statement fails. */
  String nextFailure;

  /** The same, for the next of the pooler's own that reads or sets something. */
  String nextOwnFailure;

  private final ByteBuf held = Unpooled.buffer();
  private final Map<String, Portal> portals = new HashMap<>();
  private String reportedZone;
  private boolean ignoring;

  /** The type of the message that started COPY FROM STDIN, while that lasts. */
  private char copying;

  ModelServer(Map<String, String> startup) {
    session = new ModelSession(startup);
    reportedZone = session.value("timezone");
  }

  Reported reported() {
    return Reported.of(Map.of("TimeZone", reportedZone, "client_encoding", "UTF8"));
  }

  boolean isAtRest() {
    return in.size() == 0 && !held.isReadable() && out.isEmpty() && !ignoring && copying == 0;
  }

  /** Returns whether a whole message was there to deal with. */
  boolean step() {
    if (!in.next() || !in.isWhole(Wire.MAX_MESSAGE)) {
      return false;
    }
    char type = in.type();
    ByteBuf body = in.take();
    char answering = copying != 0 ? copying : type;
    try {
      if (copying != 0) {
        copy(type);
      } else if (!ignoring || type == 'S') {
        answer(type, body);
      }
    } catch (ModelSession.Failure failure) {
      PgError.error(failure.getMessage(), "as the model has it").write(held);
      session.abort();
      portals.clear();
      copying = 0;
      ignoring = answering != 'Q';
      if (!ignoring) {
        ready();
      }
      flush();
    }
    return true;
  }

  private void answer(char type, ByteBuf body) {
    switch (type) {
      case 'Q' -> query(Wire.readText(body));
      case 'P' -> parse(Wire.readText(body), Wire.readText(body));
      case 'B' -> bind(Wire.readText(body), statement(Wire.readText(body)), body);
      case 'D' -> describeStatement(statement(Wire.readText(body.skipBytes(1))));
      case 'E' -> execute(portals.remove(Wire.readText(body)));
      case 'C' -> {
        (Wire.readByte(body) == 'S' ? session.statements : portals).remove(Wire.readText(body));
        Wire.empty(held, '3');
      }
      case 'S' -> {
        ignoring = false;
        ready();
      }
      case 'H' -> flush();
      default -> assertThat(type).isIn('d', 'c', 'f', 'X');
    }
  }

  private String statement(String name) {
    if (!session.statements.containsKey(name)) {
      throw new ModelSession.Failure("26000");
    }
    return session.statements.get(name);
  }

  private void parse(String name, String sql) {
    session.statements.remove(name.isEmpty() ? "" : null);
    if (sql.equals("SELEC")) {
      throw new ModelSession.Failure("42601");
    }
    session.requireUsable(sql);
    if (session.statements.putIfAbsent(name, sql) != null) {
      throw new ModelSession.Failure("42P05");
    }
    Wire.empty(held, '1');
  }

  static boolean returnsRows(String sql) {
    return sql.startsWith("SELECT") || sql.startsWith("SHOW");
  }

  private void describeStatement(String sql) {
    if (returnsRows(sql)) {
      session.requireUsable(sql);
    }
    Wire.message(held, 't', new byte[2]);
    describeRows(sql);
  }

  /** Only the one statement that the pooler answers itself has a real column. */
  private void describeRows(String sql) {
    if (sql.contains("unlock_all")) {
      ServerMessages.rowDescription(
          held,
          List.of(new ServerMessages.Column("pg_advisory_unlock_all", ServerMessages.Column.VOID)));
    } else {
      Wire.message(held, returnsRows(sql) ? 'T' : 'n', new byte[returnsRows(sql) ? 2 : 0]);
    }
  }

  private void bind(String portal, String sql, ByteBuf body) {
    session.requireUsable(sql);
    body.skipBytes(2 * body.readShort());
    List<String> values = new ArrayList<>();
    for (int left = body.readShort(); left > 0; left--) {
      int length = body.readInt();
      values.add(length < 0 ? null : body.readCharSequence(length, UTF_8).toString());
    }
    portals.put(portal, new Portal(sql, values));
    Wire.empty(held, '2');
  }

  private void query(String text) {
    session.statements.remove("");
    List<String> statements = Arrays.stream(text.split(";")).map(String::strip).toList();
    if (statements.contains("SELEC")) {
      throw new ModelSession.Failure("42601");
    }
    statements.forEach(sql -> run(sql, statements.size() == 1, 'Q'));
    if (copying == 0) {
      ready();
    }
  }

  private void execute(Portal portal) {
    if (portal == null) {
      throw new ModelSession.Failure("34000");
    }
    OwnStatement own =
        Arrays.stream(OwnStatement.values())
            .filter(
                statement -> statement.sql().equals(portal.sql) && portal.sql.startsWith("SELECT"))
            .findFirst()
            .orElse(null);
    if (own == null) {
      run(portal.sql, true, 'E');
      return;
    }
    nextFailure = nextFailure != null ? nextFailure : nextOwnFailure;
    nextOwnFailure = null;
    failIfDue();
    runOwn(own, portal.values);
    ServerMessages.commandComplete(held, "SELECT");
  }

  private void runOwn(OwnStatement own, List<String> values) {
    switch (own) {
      case ASSIGN -> session.assign(values.get(0), values.get(1));
      case ASSIGN_EMPTY -> session.assign(values.get(0), "");
      case READ_SETTING -> {
        String name = values.get(0);
        row(
            "setting",
            name,
            name.equals("role")
                ? "none"
                : name.equals("session_authorization") ? "app" : session.value(name));
      }
      case READ_ALL_SETTINGS ->
          session.settings.keySet().stream()
              .filter(name -> !name.contains("."))
              .forEach(name -> row("setting", name, session.value(name)));
      case READ_CHANNELS -> session.channels.forEach(channel -> row("channel", channel));
      case FIND_LOCK -> {
        if (session.locked) {
          row("pin", Pin.ADVISORY_LOCK.name());
        }
      }
      default -> {}
    }
  }

  private void row(String... values) {
    ServerMessages.dataRow(held, List.of(values));
  }

  private void failIfDue() {
    String code = nextFailure;
    nextFailure = null;
    if (code != null) {
      throw new ModelSession.Failure(code);
    }
  }

  private void run(String sql, boolean alone, char request) {
    failIfDue();
    if (sql.isEmpty()) {
      Wire.empty(held, 'I');
    } else if (sql.startsWith("COPY")) {
      session.requireUsable(sql);
      Wire.message(held, 'G', new byte[3]);
      copying = request;
      flush();
    } else {
      List<String> rows = new ArrayList<>();
      String tag = session.run(sql, alone, rows);
      if (request == 'Q' && !rows.isEmpty()) {
        describeRows(sql);
      }
      rows.forEach(this::row);
      ServerMessages.commandComplete(held, tag);
    }
  }

  private void copy(char type) {
    assertThat(type).as("a message during COPY").isIn('d', 'c', 'f', 'H', 'S');
    if (type == 'f') {
      throw new ModelSession.Failure("57014");
    }
    if (type == 'c') {
      ServerMessages.commandComplete(held, "COPY");
      if (copying == 'Q') {
        ready();
      }
      copying = 0;
    }
  }

  private void ready() {
    session.finish();
    if (session.status == ServerMessages.IDLE) {
      portals.clear();
    }
    if (!session.value("timezone").equals(reportedZone)) {
      reportedZone = session.value("timezone");
      ServerMessages.parameterStatus(held, "TimeZone", reportedZone);
    }
    ServerMessages.ready(held, session.status);
    flush();
  }

  private void flush() {
    out.buffer().writeBytes(held);
  }
}
