package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.sql.Tokens.Kind;
import java.io.ByteArrayOutputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A text without its values, comments and spacing, by which statements are grouped. */
public final class Outline {
  static final int HEAD = 700;
  static final int TAIL = 300;
  static final String GAP = " … ";
  private static final long MIX = 0x9e3779b97f4a7c15L;
  private static final long LOWER_CASE = 0x2020202020202020L;
  private static final VarHandle LONGS =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

  private final byte[] source;
  private final Tokens tokens;
  private final @Nullable ByteArrayOutputStream text;
  private long hash = MIX;
  private boolean alters;

  private Outline(byte[] source, Tokens tokens, @Nullable ByteArrayOutputStream text) {
    this.source = source;
    this.tokens = tokens;
    this.text = text;
    int count = tokens.count();
    while (tokens.is(count - 1, ';')) {
      count--;
    }
    for (int at = 0; at < count; ) {
      at = read(at);
    }
  }

  static long hash(byte[] source, Tokens tokens) {
    return new Outline(source, tokens, null).hash;
  }

  /** Each value is a question mark. A long text loses its middle, since its end tells the most. */
  public static String of(Sql sql) {
    String text = whole(sql);
    return sql.key() != null || text.length() <= HEAD + TAIL
        ? text
        : text.substring(0, HEAD) + GAP + text.substring(text.length() - TAIL);
  }

  static String whole(Sql sql) {
    if (sql.key() != null) {
      return sql.key();
    }
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    new Outline(sql.text(), new Tokens(sql.text(), sql.dialect()), bytes);
    return bytes.toString(UTF_8);
  }

  /** Returns the next token to read. */
  private int read(int at) {
    // Every new text passes here, and most of its tokens can be told by their first byte.
    Kind kind = tokens.kind(at);
    int initial = source[tokens.start(at)] | 0x20;
    if (at > 0
        && (kind == Kind.WORD
            ? !mayBeKeyword(initial, tokens.end(at) - tokens.start(at))
            : kind == Kind.SYMBOL && initial != '-' && initial != '.')) {
      alters &= initial != ';';
      keep(at);
      return at + 1;
    }
    return readClosely(at);
  }

  /** Whether it may be one that {@link #readClosely} or {@link #endOfValue} looks for. */
  private static boolean mayBeKeyword(int initial, int length) {
    return switch (initial) {
      case 'i' -> length == 2;
      case 's' -> length == 3 || length == 9;
      case 't' -> length == 4;
      case 'a', 'f' -> length == 5;
      case 'v' -> length == 6;
      case 'd' -> length == 10;
      default -> false;
    };
  }

  private int readClosely(int at) {
    int end = endOfValue(at);
    if (end > at) {
      value(at);
      return end;
    }
    keep(at);
    if (tokens.kind(at) != Kind.WORD) {
      return at + 1;
    }
    if ((tokens.is(at, "in") && tokens.is(at + 1, '('))
        || (tokens.is(at, "array") && tokens.is(at + 1, '['))) {
      return list(at + 1);
    }
    if (tokens.is(at, "values") && tokens.is(at + 1, '(')) {
      return rows(at + 1);
    }
    boolean first = at == 0 || tokens.is(at - 1, ';');
    alters = first ? tokens.is(at, "alter") : alters;
    if (tokens.is(at, "set") && (first || alters)) {
      return setting(at + 1);
    }
    // Drivers number these.
    if ((tokens.is(at, "savepoint") || tokens.is(at, "deallocate"))
        && tokens.isName(at + 1)
        && isEnd(at + 2)) {
      value(at + 1);
      return at + 2;
    }
    return at + 1;
  }

  private boolean isEnd(int at) {
    return at >= tokens.count() || tokens.is(at, ';');
  }

  /** The token after the value that starts at this one; the same if none does. */
  private int endOfValue(int at) {
    return switch (tokens.kind(at)) {
      case STRING, PARAMETER -> at + 1;
      case NUMBER -> endOfNumber(at);
      case WORD ->
          (tokens.is(at, "true") || tokens.is(at, "false"))
                  && !tokens.is(at - 1, "is")
                  && !tokens.is(at - 1, "not")
              ? at + 1
              : at;
      case SYMBOL -> startsNumber(at) ? endOfValue(at + 1) : at;
      default -> at;
    };
  }

  private boolean startsNumber(int at) {
    if (tokens.kind(at + 1) != Kind.NUMBER || !touches(at + 1)) {
      return false;
    }
    boolean subtracts =
        touches(at) && (tokens.kind(at - 1) != Kind.SYMBOL || tokens.is(at - 1, ')'));
    return tokens.is(at, '.') || (tokens.is(at, '-') && !subtracts);
  }

  /** The lexer ends a number before an exponent, an underscore or a hexadecimal digit. */
  private int endOfNumber(int at) {
    if (tokens.kind(at + 1) != Kind.WORD || !touches(at + 1)) {
      return at + 1;
    }
    boolean signed = tokens.is(at + 1, "e") && tokens.kind(at + 3) == Kind.NUMBER;
    return at + (signed ? 4 : 2);
  }

  private boolean touches(int at) {
    return at > 0 && tokens.start(at) == tokens.end(at - 1);
  }

  /** A list of values counts as one, however long. */
  private int list(int opening) {
    int at = opening;
    do {
      int end = endOfValue(++at);
      if (end == at) {
        return opening;
      }
      at = tokens.is(end, ':') && tokens.is(end + 1, ':') && tokens.isName(end + 2) ? end + 3 : end;
    } while (tokens.is(at, ','));
    if (!tokens.is(at, ')') && !tokens.is(at, ']')) {
      return opening;
    }
    keep(opening);
    value(opening + 1);
    return at;
  }

  /** The first row stands for all. */
  private int rows(int opening) {
    int end = Math.min(tokens.closing(opening) + 1, tokens.count());
    for (int at = opening; at < end; ) {
      int next = endOfValue(at);
      if (next > at) {
        value(at);
        at = next;
      } else {
        keep(at++);
      }
    }
    while (tokens.is(end, ',') && tokens.is(end + 1, '(')) {
      end = tokens.closing(end + 1) + 1;
    }
    return end;
  }

  /** A setting's value needs no quotes. */
  private int setting(int from) {
    int at = from;
    while ((tokens.isName(at) && !tokens.is(at, "to")) || tokens.is(at, '.')) {
      keep(at++);
    }
    if ((tokens.is(at, "to") || tokens.is(at, '=')) && !isEnd(at + 1)) {
      keep(at++);
      value(at);
      while (!isEnd(at)) {
        at++;
      }
    }
    return at;
  }

  private void keep(int at) {
    int from = tokens.start(at);
    int to = Math.min(tokens.end(at), source.length);
    long fold = tokens.kind(at) == Kind.WORD ? LOWER_CASE : 0;
    for (int index = from; index < to; index += Long.BYTES) {
      mix((eightBytes(index) | fold) << Byte.SIZE * Math.max(0, index + Long.BYTES - to));
    }
    if (text != null) {
      space(text, at);
      text.write(source, from, to - from);
    }
  }

  private void value(int at) {
    mix(1);
    if (text != null) {
      space(text, at);
      text.write('?');
    }
  }

  private void space(ByteArrayOutputStream out, int before) {
    if (out.size() > 0 && !touches(before)) {
      out.write(' ');
    }
  }

  private long eightBytes(int from) {
    return from + Long.BYTES <= source.length
        ? (long) LONGS.get(source, from)
        : (long) LONGS.get(Arrays.copyOfRange(source, from, from + Long.BYTES), 0);
  }

  private void mix(long bytes) {
    long product = (hash ^ bytes) * MIX;
    hash = product ^ (product >>> 32);
  }
}
