package dev.pgquiver.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** Splits SQL text into tokens as PostgreSQL's scanner does. Text that ends early is no error. */
final class Tokens {
  enum Kind {
    WORD,
    QUOTED,
    STRING,
    NUMBER,
    PARAMETER,
    SYMBOL,
    END
  }

  static final int MAX_IDENTIFIER = 63;
  private static final Kind[] KINDS = Kind.values();

  private final byte[] text;
  private final boolean backslashEscapes;

  /** A kind, a start and an end for each token. */
  private int[] spans = new int[96];

  private int count;
  private int @Nullable [] closings;
  private final List<String> comments = new ArrayList<>(0);

  /** {@code backslashEscapes} is the opposite of standard_conforming_strings. */
  Tokens(byte[] text, boolean backslashEscapes) {
    this.text = text;
    this.backslashEscapes = backslashEscapes;
    int at = 0;
    while (at < text.length) {
      at = scan(at);
    }
  }

  private int scan(int at) {
    int c = at(at);
    if (c <= ' ') {
      return at + 1;
    }
    if (c == '-' && at(at + 1) == '-') {
      return skip(at, next -> next != '\n' && next != '\r');
    }
    if (c == '/' && at(at + 1) == '*') {
      return comment(at);
    }
    if (c == '\'') {
      return add(Kind.STRING, at, string(at, backslashEscapes));
    }
    if (c == '"') {
      return add(Kind.QUOTED, at, quoted(at, '"', false));
    }
    if ((c | 0x20) == 'e' && at(at + 1) == '\'') {
      return add(Kind.STRING, at, string(at + 1, true));
    }
    if (isLetter(c)) {
      return add(Kind.WORD, at, skip(at, next -> isLetter(next) || isDigit(next) || next == '$'));
    }
    if (isDigit(c)) {
      return add(Kind.NUMBER, at, skip(at, next -> isDigit(next) || next == '.'));
    }
    return c == '$' ? dollar(at) : add(Kind.SYMBOL, at, at + 1);
  }

  private int comment(int start) {
    int depth = 1;
    int at = start + 2;
    while (at < text.length && depth > 0) {
      boolean opens = at(at) == '/' && at(at + 1) == '*';
      boolean closes = at(at) == '*' && at(at + 1) == '/';
      depth += opens ? 1 : closes ? -1 : 0;
      at += opens || closes ? 2 : 1;
    }
    if (depth == 0) {
      comments.add(latin1(start + 2, at - 2));
    }
    return at;
  }

  /** Two literals with a line break between them are one, and the second inherits the escapes. */
  private int string(int quote, boolean escapes) {
    int end = quoted(quote, '\'', escapes);
    while (true) {
      int next = skip(end, c -> c <= ' ');
      if (at(next) != '\'' || latin1(end, next).indexOf('\n') < 0) {
        return end;
      }
      end = quoted(next, '\'', escapes);
    }
  }

  private int quoted(int start, char quote, boolean escapes) {
    int at = start + 1;
    while (at < text.length) {
      if ((escapes && at(at) == '\\') || (at(at) == quote && at(at + 1) == quote)) {
        at += 2;
      } else if (at(at++) == quote) {
        return at;
      }
    }
    return text.length;
  }

  private int dollar(int start) {
    if (isDigit(at(start + 1))) {
      return add(Kind.PARAMETER, start, skip(start + 1, Tokens::isDigit));
    }
    int body = skip(start + 1, c -> isLetter(c) || isDigit(c)) + 1;
    if (at(body - 1) != '$') {
      return add(Kind.SYMBOL, start, start + 1);
    }
    int tag = body - start;
    for (int at = body; at + tag <= text.length; at++) {
      if (text[at] == '$' && Arrays.equals(text, start, body, text, at, at + tag)) {
        return add(Kind.STRING, start, at + tag);
      }
    }
    return add(Kind.STRING, start, text.length);
  }

  private int skip(int from, IntPredicate belongs) {
    int at = from;
    while (at < text.length && belongs.test(text[at] & 0xff)) {
      at++;
    }
    return at;
  }

  private int add(Kind kind, int start, int end) {
    if (count * 3 == spans.length) {
      spans = Arrays.copyOf(spans, spans.length * 2);
    }
    spans[count * 3] = kind.ordinal();
    spans[count * 3 + 1] = start;
    spans[count++ * 3 + 2] = end;
    return end;
  }

  private int at(int index) {
    return index < text.length ? text[index] & 0xff : 0;
  }

  private static boolean isLetter(int c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c >= 0x80;
  }

  private static boolean isDigit(int c) {
    return c >= '0' && c <= '9';
  }

  private String latin1(int from, int to) {
    return new String(text, from, Math.max(0, to - from), ISO_8859_1);
  }

  int count() {
    return count;
  }

  /** The token that closes the parenthesis at this one, or {@link #count} if none does. */
  int closing(int opening) {
    if (closings == null) {
      closings = new int[count];
      int[] open = new int[count];
      int depth = 0;
      for (int token = 0; token < count; token++) {
        closings[token] = count;
        if (is(token, '(')) {
          open[depth++] = token;
        } else if (is(token, ')') && depth > 0) {
          closings[open[--depth]] = token;
        }
      }
    }
    return closings[opening];
  }

  List<String> comments() {
    return comments;
  }

  Kind kind(int token) {
    return token >= 0 && token < count ? KINDS[spans[token * 3]] : Kind.END;
  }

  int start(int token) {
    return spans[token * 3 + 1];
  }

  int end(int token) {
    return spans[token * 3 + 2];
  }

  boolean is(int token, char symbol) {
    return kind(token) == Kind.SYMBOL && text[start(token)] == symbol;
  }

  /** Whether these lower-case keywords stand here, in this order. */
  boolean are(int token, String... words) {
    for (int i = 0; i < words.length; i++) {
      if (!is(token + i, words[i])) {
        return false;
      }
    }
    return true;
  }

  boolean is(int token, String word) {
    if (kind(token) != Kind.WORD || end(token) - start(token) != word.length()) {
      return false;
    }
    for (int i = 0; i < word.length(); i++) {
      if (lower(text[start(token) + i]) != word.charAt(i)) {
        return false;
      }
    }
    return true;
  }

  boolean isName(int token) {
    return kind(token) == Kind.WORD || kind(token) == Kind.QUOTED;
  }

  /** A keyword in lower case, or the empty string for any other token. */
  String word(int token) {
    return kind(token) == Kind.WORD ? value(token) : "";
  }

  /** What a token means, one char for each byte. Backslash escapes are left as they are. */
  String value(int token) {
    if (kind(token) == Kind.END) {
      return "";
    }
    int start = start(token);
    int end = end(token);
    return switch (kind(token)) {
      case WORD -> {
        byte[] word = Arrays.copyOfRange(text, start, Math.min(end, start + MAX_IDENTIFIER));
        for (int i = 0; i < word.length; i++) {
          word[i] = lower(word[i]);
        }
        yield new String(word, ISO_8859_1);
      }
      case QUOTED -> Sql.identifier(latin1(start + 1, end - 1).replace("\"\"", "\""));
      case STRING -> {
        if (text[start] == '$') {
          int tag = skip(start + 1, c -> c != '$') + 1 - start;
          yield latin1(start + tag, end - tag);
        }
        yield latin1(start + (text[start] == '\'' ? 1 : 2), end - 1).replace("''", "'");
      }
      default -> latin1(start, end);
    };
  }

  private static byte lower(byte c) {
    return c >= 'A' && c <= 'Z' ? (byte) (c | 0x20) : c;
  }
}
