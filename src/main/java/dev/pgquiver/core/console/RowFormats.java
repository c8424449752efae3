package dev.pgquiver.core.console;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages.Column;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.math.BigInteger;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Writes a result's columns and rows as text or in binary, as a Bind has asked. */
final class RowFormats {
  static final RowFormats TEXT = new RowFormats(new boolean[0]);

  private static final BigInteger NUMERIC_BASE = BigInteger.valueOf(10_000);
  private static final int NUMERIC_NEGATIVE = 0x4000;

  /** None means text, and one holds for all columns. */
  private final boolean[] binary;

  private RowFormats(boolean[] binary) {
    this.binary = binary;
  }

  /** From the end of a Bind. */
  static RowFormats read(ByteBuf body) {
    boolean[] binary = new boolean[Wire.readShort(body)];
    for (int i = 0; i < binary.length; i++) {
      int code = Wire.readShort(body);
      if (code > 1) {
        throw new PgException(
            PgError.INVALID_VALUE, "unsupported format code: " + code + "; use 0 or 1");
      }
      binary[i] = code == 1;
    }
    return new RowFormats(binary);
  }

  void check(List<Column> columns) {
    if (binary.length > 1 && !columns.isEmpty() && binary.length != columns.size()) {
      throw PgException.protocol(
          "bind message has %d result formats but query has %d columns"
              .formatted(binary.length, columns.size()));
    }
  }

  private boolean isBinary(int column) {
    return binary.length > 0 && binary[binary.length == 1 ? 0 : column];
  }

  /** A RowDescription, or NoData. */
  void describe(List<Column> columns, ByteBuf out) {
    if (columns.isEmpty()) {
      Wire.empty(out, 'n');
      return;
    }
    int start = Wire.begin(out, 'T');
    out.writeShort(columns.size());
    for (int i = 0; i < columns.size(); i++) {
      int type = columns.get(i).type();
      Wire.writeText(out, columns.get(i).name());
      out.writeInt(0).writeShort(0).writeInt(type);
      out.writeShort(type == Column.INT4 ? 4 : type == Column.INT8 ? 8 : -1);
      out.writeInt(-1).writeShort(isBinary(i) ? 1 : 0);
    }
    Wire.end(out, start);
  }

  void writeRow(List<Column> columns, List<? extends @Nullable Object> row, ByteBuf out) {
    int start = Wire.begin(out, 'D');
    out.writeShort(row.size());
    for (int i = 0; i < row.size(); i++) {
      Object value = row.get(i);
      if (value == null) {
        out.writeInt(-1);
      } else {
        writeValue(isBinary(i) ? columns.get(i).type() : Column.TEXT, value.toString(), out);
      }
    }
    Wire.end(out, start);
  }

  private static void writeValue(int type, String text, ByteBuf out) {
    switch (type) {
      case Column.INT4 ->
          out.writeInt(4).writeInt((int) Math.min(Integer.MAX_VALUE, Long.parseLong(text)));
      case Column.INT8 -> out.writeInt(8).writeLong(Long.parseLong(text));
      case Column.NUMERIC -> writeNumeric(new BigInteger(text), out);
      default -> Wire.writeBlob(out, text.getBytes(UTF_8));
    }
  }

  /** The console's numerics are whole. The digits are in base 10,000, without trailing zeros. */
  private static void writeNumeric(BigInteger value, ByteBuf out) {
    Deque<Integer> digits = new ArrayDeque<>();
    int places = 0;
    for (BigInteger rest = value.abs(); rest.signum() > 0; rest = rest.divide(NUMERIC_BASE)) {
      int digit = rest.mod(NUMERIC_BASE).intValue();
      if (digit != 0 || !digits.isEmpty()) {
        digits.push(digit);
      }
      places++;
    }
    out.writeInt(8 + 2 * digits.size());
    out.writeShort(digits.size()).writeShort(Math.max(0, places - 1));
    out.writeShort(value.signum() < 0 ? NUMERIC_NEGATIVE : 0).writeShort(0);
    digits.forEach(out::writeShort);
  }
}
