package dev.pgquiver.sql;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The messages with which a client runs a plain BEGIN: one Query, or Parse, Bind, Describe, Execute
 * and Sync. Whoever is nearest the client can answer them.
 *
 * @param length how many bytes the messages take
 * @param types the type of each message
 * @param parsed the name that a Parse among them gives the statement
 */
public record PlainBatch(Sql sql, int length, String types, @Nullable String parsed) {
  private static final int MAX_LENGTH = 512;

  /**
   * Recognises a batch at the reader index, without consuming it.
   *
   * @param prepared the client's statement of a name, if it is known to exist
   */
  public static @Nullable PlainBatch match(
      ByteBuf in, SqlCache cache, Function<String, @Nullable Sql> prepared) {
    Sql sql = null;
    String parsed = null;
    String portal = "";
    String types = "";
    int limit = Math.min(in.writerIndex(), in.readerIndex() + MAX_LENGTH);
    int at = in.readerIndex();
    while (at + Wire.HEADER <= limit) {
      char type = (char) in.getByte(at);
      int length = in.getInt(at + 1) - 4;
      if (length < 0 || length > limit - at - Wire.HEADER) {
        return null;
      }
      ByteBuf body = in.slice(at + Wire.HEADER, length);
      at += Wire.HEADER + length;
      if (types.isEmpty() && (type == 'Q' || type == 'P')) {
        parsed = type == 'P' ? Wire.readName(body) : null;
        int end = Wire.terminator(body, body.readerIndex(), length);
        sql = cache.get(body, body.readerIndex(), end - body.readerIndex(), Dialect.STANDARD);
        if (!restIsZeros(body.readerIndex(end + 1), type == 'P' ? 2 : 0)) {
          return null;
        }
      } else if (type == 'B' && (types.isEmpty() || types.equals("P"))) {
        portal = Wire.readName(body);
        String statement = Wire.readName(body);
        sql = parsed == null ? prepared.apply(statement) : statement.equals(parsed) ? sql : null;
        if (!bindsNothing(body) || !portal.isEmpty()) {
          return null;
        }
      } else if (type == 'D' && types.endsWith("B")) {
        if (Wire.readByte(body) != 'P' || !restIsZeros(body, 1)) {
          return null;
        }
      } else if (type == 'E' && (types.endsWith("B") || types.endsWith("D"))) {
        if (!Wire.readName(body).equals(portal) || body.readableBytes() != 4) {
          return null;
        }
      } else if (type != 'S' || !types.endsWith("E") || length != 0) {
        return null;
      }
      if (sql == null || !sql.isBegin()) {
        return null;
      }
      types += type;
      if (Frontend.endsBatch(type)) {
        return new PlainBatch(sql, at - in.readerIndex(), types, parsed);
      }
    }
    return null;
  }

  private static boolean restIsZeros(ByteBuf body, int count) {
    return body.readableBytes() == count && body.forEachByte(b -> b == 0) < 0;
  }

  /** No parameters, and at most one format code each way, which is what drivers send. */
  private static boolean bindsNothing(ByteBuf body) {
    return skipsFormat(body)
        && Wire.readShort(body) == 0
        && skipsFormat(body)
        && !body.isReadable();
  }

  private static boolean skipsFormat(ByteBuf body) {
    int formats = Wire.readShort(body);
    return formats == 0 || (formats == 1 && Wire.readShort(body) <= 1);
  }

  /** Writes what a server would reply to a BEGIN. */
  public void answerBegin(ByteBuf out) {

    for (char type : types.toCharArray()) {
      switch (type) {
        case 'P' -> Wire.empty(out, '1');
        case 'B' -> Wire.empty(out, '2');
        case 'D' -> Wire.empty(out, 'n');
        case 'E', 'Q' -> Backend.commandComplete(out, requireNonNull(sql.begin()).tag());
        default -> {}
      }
    }
    Backend.ready(out, Backend.IN_TRANSACTION);
  }
}
