package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** Finds the W3C trace id that sqlcommenter and the like put into a comment. */
final class TraceParent {
  private static final String KEY = "traceparent";
  private static final int ID_LENGTH = 32;
  private static final int SHORTEST = KEY.length() + 4 + ID_LENGTH;

  private TraceParent() {}

  /** Looks before the first token and after the last, where there can be nothing but comments. */
  static @Nullable String in(byte[] text, Tokens tokens) {
    int last = tokens.count() - 1;
    while (tokens.is(last, ';')) {
      last--;
    }
    if (last < 0) {
      return null;
    }
    String after = between(text, tokens.end(last), text.length);
    return after != null ? after : between(text, 0, tokens.start(0));
  }

  private static @Nullable String between(byte[] text, int from, int to) {
    if (to - from < SHORTEST) {
      return null;
    }
    String comments = new String(text, from, to - from, ISO_8859_1);
    int key = comments.indexOf(KEY);
    // The id follows an equals sign or a colon, perhaps a space and a quote, and a version.
    int start = key < 0 ? 0 : comments.indexOf('-', key) + 1;
    if (start == 0 || start - key > KEY.length() + 8 || start + ID_LENGTH > comments.length()) {
      return null;
    }
    for (int at = start; at < start + ID_LENGTH; at++) {
      if (!HexFormat.isHexDigit(comments.charAt(at))) {
        return null;
      }
    }
    return comments.substring(start, start + ID_LENGTH);
  }
}
