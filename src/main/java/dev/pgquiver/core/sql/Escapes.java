package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Decodes the escapes in literals and names. Text has one char for each byte of UTF-8. */
final class Escapes {
  private static final Pattern BACKSLASH =
      Pattern.compile(
          "''|\\\\(?:([0-7]{1,3})|x(\\p{XDigit}{1,2})|u(\\p{XDigit}{4})|U00(\\p{XDigit}{6})|(.))",
          Pattern.DOTALL);

  private Escapes() {}

  /** The inside of an E'…' literal. */
  static String backslash(String text) {
    return BACKSLASH.matcher(text).replaceAll(escape -> Matcher.quoteReplacement(decode(escape)));
  }

  private static String decode(MatchResult escape) {
    if (escape.group(1) != null || escape.group(2) != null) {
      int value =
          escape.group(1) != null
              ? Integer.parseInt(escape.group(1), 8)
              : Integer.parseInt(escape.group(2), 16);
      return String.valueOf((char) (value & 0xff));
    }
    if (escape.group(3) != null || escape.group(4) != null) {
      return codePoint(requireNonNullElse(escape.group(3), escape.group(4)));
    }
    String plain = requireNonNullElse(escape.group(5), "'");
    int control = "bfnrt".indexOf(plain);
    return control < 0 ? plain : String.valueOf("\b\f\n\r\t".charAt(control));
  }

  /** The inside of a U&amp;'…' literal or U&amp;"…" name. */
  static String unicode(String text, char mark) {
    String quoted = Pattern.quote(String.valueOf(mark));
    return Pattern.compile(quoted + "(?:(\\p{XDigit}{4})|\\+(\\p{XDigit}{6})|" + quoted + ")")
        .matcher(text)
        .replaceAll(
            escape -> {
              String digits = escape.group(1) != null ? escape.group(1) : escape.group(2);
              return Matcher.quoteReplacement(
                  digits == null ? String.valueOf(mark) : codePoint(digits));
            });
  }

  private static String codePoint(String hex) {
    int value = Math.min(Integer.parseInt(hex, 16), Character.MAX_CODE_POINT);
    return new String(Character.toString(value).getBytes(UTF_8), ISO_8859_1);
  }
}
