package dev.pgquiver.core.sql;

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

  private static final String UESCAPE = "uescape";
  private static final String OPERATOR_CHARS = "+-*/<>=~!@#%^&|`?";
  private static final Kind[] KINDS = Kind.values();

  private final byte[] text;
  private final boolean backslashEscapes;

  /** A kind, a start and an end for each token. */
  private int[] spans = new int[96];

  private int count;
  private int @Nullable [] closings;
  private final List<String> comments = new ArrayList<>(0);

  private boolean endsEarly;

  Tokens(byte[] source, Dialect dialect) {
    this.text = dialect.mask(source);
    this.backslashEscapes = dialect.backslashEscapes();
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
      return endOfLine(at);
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
    if (((c | 0x20) == 'b' || (c | 0x20) == 'x') && at(at + 1) == '\'') {
      return add(Kind.NUMBER, at, string(at + 1, false));
    }
    if ((c | 0x20) == 'u' && at(at + 1) == '&' && (at(at + 2) == '\'' || at(at + 2) == '"')) {
      return at(at + 2) == '"'
          ? add(Kind.QUOTED, at, escapeClause(quoted(at + 2, '"', false)))
          : add(Kind.STRING, at, escapeClause(string(at + 2, false)));
    }
    if (isLetter(c)) {
      return add(Kind.WORD, at, skip(at, next -> isLetter(next) || isDigit(next) || next == '$'));
    }
    if (isDigit(c)) {
      return add(Kind.NUMBER, at, skip(at, next -> isDigit(next) || next == '.'));
    }
    return c == '$' ? dollar(at) : add(Kind.SYMBOL, at, at + 1);
  }

  private int endOfLine(int from) {
    return skip(from, c -> c != '\n' && c != '\r');
  }

  private int comment(int start) {
    int end = endOfComment(start);
    comments.add(latin1(start + 2, end - 2));
    return end;
  }

  private int endOfComment(int start) {
    int depth = 1;
    int at = start + 2;
    while (at < text.length && depth > 0) {
      boolean opens = at(at) == '/' && at(at + 1) == '*';
      boolean closes = at(at) == '*' && at(at + 1) == '/';
      depth += opens ? 1 : closes ? -1 : 0;
      at += opens || closes ? 2 : 1;
    }
    endsEarly |= depth > 0;
    return at;
  }

  /** Two literals with a line break between them are one, and the second inherits the escapes. */
  private int string(int quote, boolean escapes) {
    int end = quoted(quote, '\'', escapes);
    for (int next = continuation(end); next >= 0; next = continuation(end)) {
      end = quoted(next, '\'', escapes);
    }
    return end;
  }

  /** Where a literal that ends here goes on, or -1. */
  private int continuation(int end) {
    boolean lineBreak = false;
    int at = end;
    while (at < text.length && (at(at) <= ' ' || (at(at) == '-' && at(at + 1) == '-'))) {
      lineBreak |= at(at) == '\n' || at(at) == '\r';
      at = at(at) == '-' ? endOfLine(at) : at + 1;
    }
    return lineBreak && at(at) == '\'' ? at : -1;
  }

  /** Where the UESCAPE clause after a token ends, or the token itself if it has none. */
  private int escapeClause(int end) {
    int word = afterSpace(end);
    if (!latin1(word, Math.min(text.length, word + UESCAPE.length())).equalsIgnoreCase(UESCAPE)) {
      return end;
    }
    int quote = afterSpace(word + UESCAPE.length());
    return at(quote) == '\'' && at(quote + 2) == '\'' ? quote + 3 : end;
  }

  private int afterSpace(int from) {
    boolean early = endsEarly;
    int at = from;
    for (int before = -1; at != before; ) {
      before = at;
      at = skip(at, c -> c <= ' ');
      at =
          at(at) == '-' && at(at + 1) == '-'
              ? endOfLine(at)
              : at(at) == '/' && at(at + 1) == '*' ? endOfComment(at) : at;
    }
    endsEarly = early;
    return at;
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
    endsEarly = true;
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
    endsEarly = true;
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
    return from >= to ? "" : new String(text, from, to - from, ISO_8859_1);
  }

  /** Whether a literal, name or comment is still open at the end. */
  boolean endsEarly() {
    return endsEarly;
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

  /** Whether this is the name, quoted or not. */
  boolean names(int token, String name) {
    return kind(token) == Kind.QUOTED ? value(token).equals(name) : is(token, name);
  }

  /** A name's number, as {@link Names} has it. */
  long hash(int token) {
    if (kind(token) == Kind.WORD) {
      return Names.hash(
          text, start(token), Math.min(end(token), start(token) + Identifiers.MAX_LENGTH), true);
    }
    byte[] name = value(token).getBytes(ISO_8859_1);
    return Names.hash(name, 0, name.length, false);
  }

  /** The token after the operator that starts at this one; the same if none does. */
  int endOfOperator(int token) {
    int end = token;
    while (kind(end) == Kind.SYMBOL
        && OPERATOR_CHARS.indexOf(text[start(end)]) >= 0
        && (end == token || start(end) == end(end - 1))) {
      end++;
    }
    return end;
  }

  /** The number of the operator in {@code [from, to)}. */
  long hash(int from, int to) {
    return Names.hash(text, start(from), end(to - 1), false);
  }

  /** A keyword in lower case, or the empty string for any other token. */
  String word(int token) {
    return kind(token) == Kind.WORD ? value(token) : "";
  }

  /** What a token means, one char for each byte. */
  String value(int token) {
    if (kind(token) == Kind.END) {
      return "";
    }
    int start = start(token);
    int end = end(token);
    return switch (kind(token)) {
      case WORD -> {
        byte[] word =
            Arrays.copyOfRange(text, start, Math.min(end, start + Identifiers.MAX_LENGTH));
        for (int i = 0; i < word.length; i++) {
          word[i] = lower(word[i]);
        }
        yield new String(word, ISO_8859_1);
      }
      case QUOTED -> Identifiers.truncate(unquote(start, end, '"'));
      case STRING -> {
        if (text[start] == '$') {
          int tag = skip(start + 1, c -> c != '$') + 1 - start;
          yield latin1(start + tag, end - tag);
        }
        yield unquote(start, end, '\'');
      }
      default -> latin1(start, end);
    };
  }

  private String unquote(int start, int end, char quote) {
    boolean unicode = (text[start] | 0x20) == 'u';
    boolean escapes = quote == '\'' && !unicode && (backslashEscapes || text[start] != quote);
    StringBuilder inside = new StringBuilder();
    int stop = start;
    for (int at = skip(start, c -> c != quote);
        at >= 0;
        at = quote == '"' ? -1 : continuation(stop)) {
      stop = quoted(at, quote, escapes);
      String piece = latin1(at + 1, stop - 1);
      inside.append(
          escapes ? Escapes.backslash(piece) : piece.replace("" + quote + quote, "" + quote));
    }
    return unicode
        ? Escapes.unicode(inside.toString(), stop < end ? (char) at(end - 2) : '\\')
        : inside.toString();
  }

  /** Whether the token holds this byte, as it is written. */
  boolean contains(int token, char c) {
    return latin1(start(token), end(token)).indexOf(c) >= 0;
  }

  private static byte lower(byte c) {
    return c >= 'A' && c <= 'Z' ? (byte) (c | 0x20) : c;
  }
}
