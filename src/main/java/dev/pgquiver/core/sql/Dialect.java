package dev.pgquiver.core.sql;

import static java.util.Objects.requireNonNullElse;

import org.jspecify.annotations.Nullable;

/**
 * The settings that decide where a token ends.
 *
 * @param backslashEscapes the opposite of standard_conforming_strings
 */
public record Dialect(boolean backslashEscapes, Encoding encoding) {
  public static final Dialect STANDARD = new Dialect(false, Encoding.ASCII_SAFE);

  /** In some client encodings, the second byte of a character can look like ASCII. */
  public enum Encoding {
    ASCII_SAFE,
    SHIFT_JIS,
    DOUBLE_BYTE
  }

  /** Takes the values that a server reports. */
  public static Dialect of(@Nullable String conformingStrings, @Nullable String clientEncoding) {
    Encoding encoding =
        switch (requireNonNullElse(clientEncoding, "")) {
          case "SJIS", "SHIFT_JIS_2004" -> Encoding.SHIFT_JIS;
          case "BIG5", "GBK", "GB18030", "UHC", "JOHAB" -> Encoding.DOUBLE_BYTE;
          default -> Encoding.ASCII_SAFE;
        };
    Dialect dialect = new Dialect("off".equals(conformingStrings), encoding);
    return dialect.equals(STANDARD) ? STANDARD : dialect;
  }

  /** The text with the high bit set in every byte of a multi-byte character. */
  byte[] mask(byte[] text) {
    if (encoding == Encoding.ASCII_SAFE) {
      return text;
    }
    byte[] masked = text.clone();
    for (int at = 0; at + 1 < masked.length; at++) {
      if (startsPair(masked[at])) {
        masked[++at] |= (byte) 0x80;
      }
    }
    return masked;
  }

  private boolean startsPair(byte first) {
    int value = first & 0xff;
    return value >= 0x80 && (encoding == Encoding.DOUBLE_BYTE || value < 0xa1 || value > 0xdf);
  }

  /** How many characters these bytes are. Other encodings count as one byte each. */
  public int characters(byte[] text, int from, int to, boolean utf8) {
    int count = 0;
    for (int at = from; at < to; at++) {
      count += utf8 && (text[at] & 0xc0) == 0x80 ? 0 : 1;
      at += encoding != Encoding.ASCII_SAFE && startsPair(text[at]) ? 1 : 0;
    }
    return count;
  }
}
