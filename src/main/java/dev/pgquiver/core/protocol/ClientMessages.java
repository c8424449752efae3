package dev.pgquiver.core.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/** Writes the messages that a client sends. */
public final class ClientMessages {
  private ClientMessages() {}

  public static void query(ByteBuf out, String sql) {
    query(out, sql.getBytes(UTF_8));
  }

  public static void query(ByteBuf out, byte[] sql) {
    out.writeByte('Q').writeInt(sql.length + 5).writeBytes(sql).writeByte(0);
  }

  public static void parse(ByteBuf out, String name, byte[] sql, int... types) {
    int start = Wire.begin(out, 'P');
    Wire.writeName(out, name);
    out.writeBytes(sql).writeByte(0).writeShort(types.length);
    for (int type : types) {
      out.writeInt(type);
    }
    Wire.end(out, start);
  }

  /** A Bind with text parameters and text results. */
  public static void bind(ByteBuf out, String portal, String statement, String... values) {
    int start = Wire.begin(out, 'B');
    Wire.writeName(out, portal);
    Wire.writeName(out, statement);
    out.writeShort(0).writeShort(values.length);
    for (String value : values) {
      Wire.writeBlob(out, value.getBytes(UTF_8));
    }
    out.writeShort(0);
    Wire.end(out, start);
  }

  /** A Bind with binary parameters and results. Strings go as UTF-8, whatever the encoding. */
  public static void bindBinary(
      ByteBuf out, String portal, String statement, @Nullable String... values) {
    int start = Wire.begin(out, 'B');
    Wire.writeName(out, portal);
    Wire.writeName(out, statement);
    out.writeShort(1).writeShort(1).writeShort(values.length);
    for (String value : values) {
      if (value == null) {
        out.writeInt(-1);
      } else {
        Wire.writeBlob(out, value.getBytes(UTF_8));
      }
    }
    out.writeShort(1).writeShort(1);
    Wire.end(out, start);
  }

  public static void execute(ByteBuf out, String portal) {
    int start = Wire.begin(out, 'E');
    Wire.writeName(out, portal);
    out.writeInt(0);
    Wire.end(out, start);
  }

  /** {@code kind} is S for a statement and P for a portal. */
  public static void describe(ByteBuf out, char kind, String name) {
    named(out, 'D', kind, name);
  }

  public static void close(ByteBuf out, char kind, String name) {
    named(out, 'C', kind, name);
  }

  private static void named(ByteBuf out, char type, char kind, String name) {
    int start = Wire.begin(out, type);
    out.writeByte(kind);
    Wire.writeName(out, name);
    Wire.end(out, start);
  }

  public static void sync(ByteBuf out) {
    Wire.empty(out, 'S');
  }

  public static void flush(ByteBuf out) {
    Wire.empty(out, 'H');
  }

  public static void terminate(ByteBuf out) {
    Wire.empty(out, 'X');
  }

  /** The longest body that a client may send with this type, or -1 if there is no such message. */
  public static int maxLength(char type) {
    return switch (type) {
      case 'Q', 'P', 'B', 'F', 'd' -> Wire.MAX_MESSAGE;
      case 'C', 'D', 'E', 'H', 'S', 'X', 'c', 'f' -> Wire.MAX_SMALL_MESSAGE;
      default -> -1;
    };
  }

  /**
   * Whether this message can be the first of a batch, as opposed to the rest of a COPY or a batch.
   */
  public static boolean startsWork(char type) {
    return type == 'Q' || type == 'P' || type == 'B' || type == 'F';
  }

  /** Whether a server answers this message with ReadyForQuery. */
  public static boolean endsBatch(char type) {
    return type == 'S' || type == 'Q' || type == 'F';
  }
}
