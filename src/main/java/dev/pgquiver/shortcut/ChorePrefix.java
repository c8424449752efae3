package dev.pgquiver.shortcut;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.pgquiver.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.regex.Pattern;

/** Spares the lexer the statements that applications run most, which are no chores. */
final class ChorePrefix {
  private static final int LOOKED_AT = 32;
  private static final Pattern ORDINARY =
      Pattern.compile("(?i)\\s*(select\\s+(?![\\s/-]|pg_|set_c)\\S.{5}|insert|update|delete|with)");

  private ChorePrefix() {}

  /** False only if the messages at the reader index are sure to run something else. */
  static boolean mayStart(ByteBuf in) {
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
    return !ORDINARY
        .matcher(in.toString(text, Math.min(LOOKED_AT, next - text), ISO_8859_1))
        .lookingAt();
  }
}
