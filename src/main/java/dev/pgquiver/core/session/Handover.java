package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Quoting;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Settings;
import dev.pgquiver.core.state.Shape;
import dev.pgquiver.core.state.Statement;
import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A session's state as bytes, which its edge takes to another appliance. */
final class Handover {
  private static final int VERSION = 1;

  /** It is among the routing choices because the last release reads and writes it there. */
  private static final String SHOWN_SETTINGS = "shown settings";

  private Handover() {}

  static void write(ByteBuf out, SessionState session, Routing routing) {
    int start = Wire.begin(out, EdgeProtocol.STATE);
    out.writeInt(VERSION);
    Wire.writeMap(out, session.settings().values());
    Wire.writeMap(out, session.reported().values());
    Map<String, String> choices = new LinkedHashMap<>(routing.choices());
    choices.put(
        SHOWN_SETTINGS,
        session.settings().values().keySet().stream()
            .filter(name -> !session.boundSettings().contains(name))
            .collect(joining(" ")));
    Wire.writeMap(out, choices);
    session.channels().forEach(channel -> Wire.writeText(out, channel));
    out.writeByte(0);
    Statement unnamed = session.statement("");
    if (unnamed != null) {
      write(out, "", unnamed);
    }
    session.statements().forEach((name, statement) -> write(out, name, statement));
    Wire.end(out, start);
  }

  private static void write(ByteBuf out, String name, Statement statement) {
    Wire.writeName(out, name);
    Wire.writeBlob(out, statement.sql().text());
    writeTypes(out, statement.types());
    Wire.writeText(out, HexFormat.of().formatHex(statement.scope().getBytes(UTF_8)));
    Shape shape = statement.shape();
    out.writeBoolean(shape != null);
    if (shape != null) {
      writeTypes(out, shape.portableParameters()).writeLong(shape.portableColumns());
    }
  }

  private static ByteBuf writeTypes(ByteBuf out, int[] types) {
    out.writeShort(types.length);
    Arrays.stream(types).forEach(out::writeInt);
    return out;
  }

  /**
   * Returns the channels. The bytes come from a client that has logged in, and can say nothing that
   * it could not do.
   */
  static Set<String> read(ByteBuf in, SessionState session, Routing routing) {
    if (Wire.readInt(in) != VERSION) {
      throw PgException.protocol(
          "this appliance cannot resume a session of that version; reconnect");
    }
    Settings settings = Settings.of(Wire.readMap(in));
    session.noteReported(Reported.of(Wire.readMap(in)));
    Map<String, String> choices = Wire.readMap(in);
    routing.restore(choices);
    List<String> shown = List.of(choices.getOrDefault(SHOWN_SETTINGS, "").split(" "));
    session.changeSettings(settings, name -> !shown.contains(name));
    Set<String> channels = new HashSet<>();
    for (String channel = Wire.readText(in); !channel.isEmpty(); channel = Wire.readText(in)) {
      channels.add(channel);
    }
    while (in.isReadable()) {
      String name = Wire.readName(in);
      Statement statement = readStatement(in, session.reported().dialect());
      if (!name.isEmpty() && !session.hasRoomFor(statement)) {
        throw PgException.protocol("a resumed session has too many statements");
      }
      session.put(name, statement);
    }
    return channels;
  }

  private static Statement readStatement(ByteBuf in, Dialect dialect) {
    byte[] text = Wire.readBlob(in);
    if (text.length > Sql.MAX_TEXT || new String(text, ISO_8859_1).indexOf('\0') >= 0) {
      throw PgException.protocol("a resumed statement is malformed");
    }
    Statement statement =
        new Statement(
            Analyzer.analyze(text, dialect), Wire.readTypes(in), Quoting.unhex(Wire.readText(in)));
    if (Wire.readByte(in) != 0) {
      statement.setShape(
          Shape.portable(
              Wire.readTypes(in), ByteBuffer.wrap(Wire.readBytes(in, Long.BYTES)).getLong()));
    }
    return statement;
  }
}
