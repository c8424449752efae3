package dev.pgquiver.core.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/** The framing that all Postgres messages share, and its limits. */
public final class Wire {
  /** A type byte and a length. */
  public static final int HEADER = 5;

  /** The longest message that PostgreSQL itself accepts. */
  public static final int MAX_MESSAGE = 0x3fffffff;

  /** The longest message that carries no query or data, as in PostgreSQL. */
  public static final int MAX_SMALL_MESSAGE = 10_000;

  private Wire() {}

  /** Starts a message; give the result to {@link #end}. */
  public static int begin(ByteBuf out, char type) {
    out.writeByte(type);
    return beginUntyped(out);
  }

  public static int beginUntyped(ByteBuf out) {
    int start = out.writerIndex();
    out.writeInt(0);
    return start;
  }

  public static void end(ByteBuf out, int start) {
    out.setInt(start, out.writerIndex() - start);
  }

  public static void empty(ByteBuf out, char type) {
    out.writeByte(type).writeInt(4);
  }

  public static void message(ByteBuf out, char type, byte[] body) {
    out.writeByte(type).writeInt(4 + body.length).writeBytes(body);
  }

  public static void writeText(ByteBuf out, String text) {
    out.writeCharSequence(text, UTF_8);
    out.writeByte(0);
  }

  /** Writes a name that {@link #readName} read, byte for byte, whatever its encoding. */
  public static void writeName(ByteBuf out, String name) {
    out.writeCharSequence(name, ISO_8859_1);
    out.writeByte(0);
  }

  public static String readText(ByteBuf in) {
    return read(in, UTF_8);
  }

  public static String readName(ByteBuf in) {
    return read(in, ISO_8859_1);
  }

  private static String read(ByteBuf in, Charset charset) {
    int length = terminator(in, in.readerIndex(), in.writerIndex()) - in.readerIndex();
    String text = length == 0 ? "" : in.toString(in.readerIndex(), length, charset);
    in.skipBytes(length + 1);
    return text;
  }

  /** The index of the zero that ends the string at {@code from}. */
  public static int terminator(ByteBuf in, int from, int limit) {
    int end = from < limit ? in.indexOf(from, limit, (byte) 0) : -1;
    if (end < 0) {
      throw PgException.protocol("a string in a message has no terminator");
    }
    return end;
  }

  public static void writeBlob(ByteBuf out, byte[] bytes) {
    out.writeInt(bytes.length).writeBytes(bytes);
  }

  public static byte[] readBlob(ByteBuf in) {
    return readBytes(in, readInt(in));
  }

  public static byte[] readBytes(ByteBuf in, int length) {
    need(in, length);
    byte[] bytes = new byte[length];
    in.readBytes(bytes);
    return bytes;
  }

  public static int readInt(ByteBuf in) {
    return need(in, 4).readInt();
  }

  public static long readLong(ByteBuf in) {
    return need(in, 8).readLong();
  }

  public static int readShort(ByteBuf in) {
    return need(in, 2).readUnsignedShort();
  }

  public static int readByte(ByteBuf in) {
    return need(in, 1).readUnsignedByte();
  }

  /** A count, and so many OIDs. */
  public static int[] readTypes(ByteBuf in) {
    int[] types = new int[readShort(in)];
    Arrays.setAll(types, i -> readInt(in));
    return types;
  }

  public static void writeMap(ByteBuf out, Map<String, String> map) {
    map.forEach(
        (name, value) -> {
          writeText(out, name);
          writeText(out, value);
        });
    out.writeByte(0);
  }

  public static Map<String, String> readMap(ByteBuf in) {
    Map<String, String> map = new LinkedHashMap<>();
    for (String name = readText(in); !name.isEmpty(); name = readText(in)) {
      map.put(name, readText(in));
    }
    return map;
  }

  private static ByteBuf need(ByteBuf in, int length) {
    if (length < 0 || length > in.readableBytes()) {
      throw PgException.protocol("a message is shorter than its contents claim");
    }
    return in;
  }
}
