package dev.pgquiver.server;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Quoting;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.StatementCache;
import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.Set;

/** A session's state as bytes, which its edge takes to another appliance. */
final class Handover {
  private static final int VERSION = 1;

  private Handover() {}

  static void write(ByteBuf out, Session session) {
    Carried carried = session.carried;
    int start = Wire.begin(out, EdgeProtocol.STATE);
    out.writeInt(VERSION);
    Wire.writeMap(out, carried.settings.values());
    Wire.writeMap(out, carried.reported.values());
    Wire.writeMap(out, session.routing.choices());
    session.listening.channels().forEach(channel -> Wire.writeText(out, channel));
    out.writeByte(0);
    if (carried.unnamed != null) {
      write(out, "", carried.unnamed);
    }
    carried.statements().forEach((name, statement) -> write(out, name, statement));
    Wire.end(out, start);
  }

  private static void write(ByteBuf out, String name, Statement statement) {
    Wire.writeName(out, name);
    Wire.writeBlob(out, statement.sql.text());
    writeTypes(out, statement.types);
    Wire.writeText(out, HexFormat.of().formatHex(statement.scope().getBytes(UTF_8)));
    out.writeBoolean(statement.shape != null);
    if (statement.shape != null) {
      writeTypes(out, statement.shape.parameters).writeLong(statement.shape.columns);
    }
  }

  private static ByteBuf writeTypes(ByteBuf out, int[] types) {
    out.writeShort(types.length);
    Arrays.stream(types).forEach(out::writeInt);
    return out;
  }

  /** The bytes come from a client that has logged in, and can say nothing that it could not do. */
  static Set<String> read(ByteBuf in, Session session) {
    if (Wire.readInt(in) != VERSION) {
      throw PgException.protocol(
          "this appliance cannot resume a session of that version; reconnect");
    }
    Carried carried = session.carried;
    carried.settings = Carried.checked(Wire.readMap(in));
    carried.reported = Reported.of(Wire.readMap(in));
    session.routing.restore(Wire.readMap(in));
    Set<String> channels = new HashSet<>();
    for (String channel = Wire.readText(in); !channel.isEmpty(); channel = Wire.readText(in)) {
      channels.add(channel);
    }
    while (in.isReadable()) {
      String name = Wire.readName(in);
      byte[] text = Wire.readBlob(in);
      if (text.length > Sql.MAX_TEXT || new String(text, ISO_8859_1).indexOf('\0') >= 0) {
        throw PgException.protocol("a resumed statement is malformed");
      }
      Statement statement =
          new Statement(
              Sql.of(text, carried.reported.backslashEscapes()),
              Statement.readTypes(in),
              Quoting.unhex(Wire.readText(in)));
      if (Wire.readByte(in) != 0) {
        statement.shape = new StatementCache.Shape();
        statement.shape.parameters = Statement.readTypes(in);
        statement.shape.columns = ByteBuffer.wrap(Wire.readBytes(in, Long.BYTES)).getLong();
      }
      if (!name.isEmpty() && !carried.hasRoomFor(statement)) {
        throw PgException.protocol("a resumed session has too many statements");
      }
      carried.put(name, statement);
    }
    return channels;
  }
}
