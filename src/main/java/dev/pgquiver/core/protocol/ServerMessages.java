package dev.pgquiver.core.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Writes and reads the messages that a server sends. */
public final class ServerMessages {
  public static final char IDLE = 'I';
  public static final char IN_TRANSACTION = 'T';
  public static final char FAILED = 'E';

  public static final int AUTH_OK = 0;
  public static final int AUTH_CLEARTEXT = 3;
  public static final int AUTH_MD5 = 5;
  public static final int AUTH_SASL = 10;
  public static final int AUTH_SASL_CONTINUE = 11;
  public static final int AUTH_SASL_FINAL = 12;

  private ServerMessages() {}

  /** A result column in text format. */
  public record Column(String name, int type) {
    public static final int TEXT = 25;
    public static final int BOOL = 16;
    public static final int INT8 = 20;
    public static final int INT4 = 23;
    public static final int NUMERIC = 1700;
    public static final int VOID = 2278;
  }

  public static void authentication(ByteBuf out, int kind, byte[] data) {
    out.writeByte('R').writeInt(8 + data.length).writeInt(kind).writeBytes(data);
  }

  /** Everything from AuthenticationOk to the first ReadyForQuery. */
  public static void greeting(ByteBuf out, Map<String, String> status, CancelKey key) {
    authentication(out, AUTH_OK, new byte[0]);
    status.forEach((name, value) -> parameterStatus(out, name, value));
    out.writeByte('K').writeInt(12).writeInt(key.pid()).writeInt(key.secret());
    ready(out, IDLE);
  }

  /** Tells a client that knows {@code before} of each parameter that differs. */
  public static void parameterChanges(
      ByteBuf out, Map<String, String> before, Map<String, String> now) {
    now.forEach(
        (name, value) -> {
          if (!value.equals(before.get(name))) {
            parameterStatus(out, name, value);
          }
        });
  }

  public static void parameterStatus(ByteBuf out, String name, String value) {
    int start = Wire.begin(out, 'S');
    Wire.writeText(out, name);
    Wire.writeText(out, value);
    Wire.end(out, start);
  }

  public static void ready(ByteBuf out, char status) {
    out.writeByte('Z').writeInt(5).writeByte(status);
  }

  public static void commandComplete(ByteBuf out, String tag) {
    int start = Wire.begin(out, 'C');
    Wire.writeText(out, tag);
    Wire.end(out, start);
  }

  /** Tells a client that asked for more that it gets protocol 3.0, without these options. */
  public static void negotiateVersion(ByteBuf out, List<String> unknownOptions) {
    int start = Wire.begin(out, 'v');
    out.writeInt(Opening.PROTOCOL_3_0).writeInt(unknownOptions.size());
    unknownOptions.forEach(option -> Wire.writeText(out, option));
    Wire.end(out, start);
  }

  public static void rowDescription(ByteBuf out, List<Column> columns) {
    int start = Wire.begin(out, 'T');
    out.writeShort(columns.size());
    for (Column column : columns) {
      Wire.writeText(out, column.name());
      out.writeInt(0).writeShort(0).writeInt(column.type());
      out.writeShort(
              column.type() == Column.INT4 || column.type() == Column.VOID
                  ? 4
                  : column.type() == Column.BOOL ? 1 : -1)
          .writeInt(-1)
          .writeShort(0);
    }
    Wire.end(out, start);
  }

  public static void dataRow(ByteBuf out, List<? extends @Nullable Object> values) {
    int start = Wire.begin(out, 'D');
    out.writeShort(values.size());
    for (Object value : values) {
      if (value == null) {
        out.writeInt(-1);
      } else {
        Wire.writeBlob(out, value.toString().getBytes(UTF_8));
      }
    }
    Wire.end(out, start);
  }

  /** The values of a DataRow in text format, with NULL as the empty string. */
  public static List<String> readRow(ByteBuf body) {
    List<String> values = new ArrayList<>();
    for (int left = Wire.readShort(body); left > 0; left--) {
      int length = Wire.readInt(body);
      values.add(length == -1 ? "" : new String(Wire.readBytes(body, length), UTF_8));
    }
    return values;
  }
}
