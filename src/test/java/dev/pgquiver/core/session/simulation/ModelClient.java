package dev.pgquiver.core.session.simulation;

import static dev.pgquiver.support.Messages.FLUSH;
import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.closing;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.message;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.support.Messages;
import io.netty.buffer.ByteBuf;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.stream.Stream;

/**
 * Sends random batches, and the same to a model server of its own. Until something is done to it
 * that a direct connection would not suffer, the two must answer alike.
 */
final class ModelClient {
  private static final List<String> NAMES = List.of("", "", "a", "b");
  private static final List<String> STATEMENTS =
      List.of(
          "SELECT 1",
          "SELECT 1/0",
          "SELEC",
          "",
          "BEGIN",
          "BEGIN",
          "COMMIT",
          "COMMIT",
          "ROLLBACK",
          "SHOW work_mem",
          "SHOW work_mem",
          "SHOW app.x",
          "SHOW timezone",
          "SET work_mem = '1'",
          "SET work_mem = '2'",
          "SET LOCAL work_mem = '3'",
          "RESET work_mem",
          "SET app.x = 'one'",
          "RESET app.x",
          "SET timezone = 'Tokyo'",
          "SET LOCAL timezone = 'Oslo'",
          "RESET ALL",
          "DISCARD ALL",
          "DEALLOCATE a",
          "SELECT pg_advisory_lock(1)",
          "SELECT pg_advisory_unlock_all()",
          "SELECT pg_advisory_unlock_all()",
          "LISTEN news",
          "UNLISTEN *",
          "OWNER",
          "OWNER",
          "OWNER");

  final Pipe out = new Pipe();
  final Inbox in = new Inbox();
  final Map<String, String> startup = new HashMap<>();

  /** Its replies may differ from a direct connection's. */
  boolean disturbed;

  /** The SQLSTATE with which its session was ended. */
  String endedWith;

  int readyDue = 1;
  int compared;
  char status = ServerMessages.IDLE;

  private final Random random;
  private final ModelServer direct;
  private final Inbox directIn = new Inbox();
  private final Queue<String> wanted = new ArrayDeque<>();
  private final List<String> history = new ArrayList<>();
  private final StringBuilder seen = new StringBuilder();
  private final StringBuilder directSeen = new StringBuilder();
  private String zone;
  private String directZone;
  private boolean greeted;

  ModelClient(long id, Random random) {
    this.random = random;
    startup.put(ModelSession.OWNER, "c" + id + "x");
    if (random.nextBoolean()) {
      startup.putAll(Map.of("work_mem", "9", "timezone", "Lima"));
    }
    direct = new ModelServer(startup);
    directZone = direct.session.value("timezone");
  }

  boolean isGreeted() {
    return greeted;
  }

  private String statement() {
    String sql = STATEMENTS.get(random.nextInt(STATEMENTS.size()));
    return sql.equals("OWNER") ? "SELECT 'owner " + startup.get(ModelSession.OWNER) + "'" : sql;
  }

  void sendBatch() {
    int kind = random.nextInt(20);
    if (kind == 0) {
      send(
          "COPY",
          query("COPY t FROM STDIN"),
          message('d', "1\n"),
          random.nextBoolean() ? message('c', "") : message('f', "\0"));
    } else if (kind == 1) {
      String name = NAMES.get(random.nextInt(NAMES.size()));
      send("Prepare '" + name + "'", parse(name, "SHOW work_mem"), describe(name), SYNC);
    } else if (kind < 10) {
      sendQuery(
          kind < 8
              ? statement()
              : Stream.generate(this::statement)
                  .filter(sql -> !sql.isEmpty())
                  .limit(3)
                  .collect(joining(";")));
      return;
    } else {
      for (int parts = 1 + random.nextInt(3); parts > 0; parts--) {
        sendPart(NAMES.get(random.nextInt(NAMES.size())), random.nextInt(11));
      }
      send("Sync", SYNC);
    }
    readyDue++;
  }

  void sendQuery(String sql) {
    send("Query " + sql, query(sql));
    readyDue++;
  }

  private void sendPart(String name, int kind) {
    // In a failed transaction, an older unnamed statement may not be there to be described.
    if (kind < 5 || (kind == 8 && name.isEmpty())) {
      String sql = statement();
      send("Parse '" + name + "' " + sql, parse(name, sql));
    }
    if (kind >= 2 && kind < 8) {
      send("Run '" + name + "'", bindAndRun(name));
    } else if (kind == 8) {
      send("Describe '" + name + "'", describe(name));
    } else if (kind == 9) {
      send("Close '" + name + "'", closing(name));
    } else if (kind == 10) {
      send("Flush", FLUSH);
    }
  }

  private void send(String shown, byte[]... messages) {
    history.add(shown);
    byte[] bytes = Messages.join(messages);
    out.buffer().writeBytes(bytes);
    direct.in.add(Pipe.copyOf(bytes));
    boolean moved = true;
    while (moved) {
      moved = direct.step() || direct.out.deliver(directIn, random);
    }
    while (directIn.next() && directIn.isWhole(1_000)) {
      char type = directIn.type();
      ByteBuf body = directIn.take();
      if (type == 'S') {
        Wire.readText(body);
        directZone = Wire.readText(body);
      } else if (summarize(type, body, directSeen)) {
        wanted.add(directSeen + directZone);
        directSeen.setLength(0);
      }
    }
  }

  /** Returns whether this is the last reply to a batch. */
  private static boolean summarize(char type, ByteBuf body, StringBuilder replies) {
    replies
        .append(type)
        .append(
            type == 'E'
                ? PgError.read(body).code()
                : body.toString(UTF_8).replaceAll("\\p{Cntrl}", ""))
        .append(' ');
    return type == 'Z';
  }

  void read() {
    while (in.next() && in.isWhole(1_000)) {
      assertThat(endedWith).as("a message follows the end").isNull();
      char type = in.type();
      ByteBuf body = in.take();
      if (type == 'E' && PgError.read(body.duplicate()).isFatal()) {
        endedWith = PgError.read(body).code();
      } else if (type == 'S') {
        zone = Wire.readText(body).equals("TimeZone") ? Wire.readText(body) : zone;
      } else if (type == 'A') {
        assertThat(status == ServerMessages.IDLE || readyDue > 0)
            .as("a notification comes between transactions")
            .isTrue();
      } else if (type != 'N' && summarize(type, body.duplicate(), seen)) {
        ready((char) body.getByte(0));
      }
    }
  }

  private void ready(char now) {
    assertThat(readyDue--).as("ReadyForQuery that are due").isPositive();
    status = now;
    if (greeted && !disturbed) {
      assertThat(seen + zone).as("the replies with %s", this).isEqualTo(wanted.remove());
      compared++;
    }
    greeted = true;
    seen.setLength(0);
  }

  @Override
  public String toString() {
    return readyDue
        + " due after "
        + history.subList(Math.max(0, history.size() - 30), history.size());
  }
}
