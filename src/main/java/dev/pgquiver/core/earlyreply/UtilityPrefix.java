package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.util.AsciiString;

/**
 * Spares the lexer the statements that applications run most, which are neither utility statements
 * nor BEGIN.
 */
public final class UtilityPrefix {
  private static final String SELECT = "select";
  private static final String[] CHANGES = {"insert", "update", "delete", "with"};

  /** After SELECT, these may lead to a function that counts as a utility statement. */
  private static final String[] DOUBTFUL = {"/", "-", "pg_", "set_c"};

  private UtilityPrefix() {}

  /** False only if the messages at the reader index are sure to run something else. */
  public static boolean mayStart(ByteBuf in) {
    int at = in.readerIndex();
    int end = in.writerIndex();
    int length = end - at < Wire.HEADER ? -1 : in.getInt(at + 1) - 4;
    if (length < 0 || length > end - at - Wire.HEADER) {
      return false;
    }
    int text = at + Wire.HEADER;
    int next = text + length;
    if (in.getByte(at) == 'P' && next < end && in.getByte(next) == 'B') {
      text = Math.max(text, in.indexOf(text, next, (byte) 0) + 1);
    } else if (in.getByte(at) != 'Q') {
      return true;
    }
    return !isOrdinary(in, skipSpace(in, text, next), next);
  }

  private static boolean isOrdinary(ByteBuf in, int at, int end) {
    if (!startsWith(in, at, end, SELECT)) {
      return startsWithAny(in, at, end, CHANGES);
    }
    int target = skipSpace(in, at + SELECT.length(), end);
    return target > at + SELECT.length() && !startsWithAny(in, target, end, DOUBTFUL);
  }

  private static int skipSpace(ByteBuf in, int from, int end) {
    int at = from;
    while (at < end && Character.isWhitespace(in.getByte(at))) {
      at++;
    }
    return at;
  }

  private static boolean startsWithAny(ByteBuf in, int at, int end, String[] words) {
    for (String word : words) {
      if (startsWith(in, at, end, word)) {
        return true;
      }
    }
    return false;
  }

  private static boolean startsWith(ByteBuf in, int at, int end, String word) {
    for (int i = 0; i < word.length(); i++) {
      if (at + i >= end || AsciiString.toLowerCase((char) in.getByte(at + i)) != word.charAt(i)) {
        return false;
      }
    }
    return true;
  }
}
