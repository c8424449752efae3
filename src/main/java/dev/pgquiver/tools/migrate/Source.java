package dev.pgquiver.tools.migrate;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One file of an import, as text. */
public record Source(String name, String text) {
  /** Finds a file that another names. */
  public interface Finder {
    /**
     * Null if it is not to be had. {@code attention} is told why, or which file stands in for it.
     */
    @Nullable Source find(String path, Consumer<String> attention);
  }

  public static Source of(String name, byte[] bytes) {
    if (bytes.length > Documents.MAX_BYTES) {
      throw new InvalidConfig(
          name, "is over " + (Documents.MAX_BYTES >> 20) + " MB, the limit for an import");
    }
    String text = new String(bytes, UTF_8);
    if (text.indexOf('\0') >= 0) {
      throw new InvalidConfig(name, "is not UTF-8 text; save it as UTF-8");
    }
    return new Source(name, text.replaceFirst("^\uFEFF", "").replaceAll("\r\n?", "\n"));
  }

  /** Visits each line that is neither blank nor a comment, stripped, with its place. */
  void forEachLine(BiConsumer<String, String> visitor) {
    String[] lines = text.split("\n");
    for (int number = 1; number <= lines.length; number++) {
      String line = lines[number - 1].replaceAll("^\\h+|\\h+$", "");
      if (line.isEmpty() || line.startsWith("#") || line.startsWith(";")) {
        continue;
      }
      if (withoutComment(line).indexOf('\uFFFD') >= 0) {
        throw new InvalidConfig(name + ":" + number, "is not UTF-8 text; save the file as UTF-8");
      }
      visitor.accept(line, name + ":" + number);
    }
  }

  /** PgBouncer has no comments after a value, so this is only for values that cannot hold one. */
  static String withoutComment(String line) {
    char quote = 0;
    for (int at = 0; at < line.length(); at++) {
      char c = line.charAt(at);
      if (quote == 0
          && (c == '#' || c == ';')
          && (at == 0 || Character.isWhitespace(line.charAt(at - 1)))) {
        return line.substring(0, at).replaceAll("\\h+$", "");
      }
      if (c == quote) {
        quote = 0;
      } else if (quote == 0 && (c == '\'' || c == '"')) {
        quote = c;
      }
    }
    return line;
  }

  static String unquote(String value) {
    String quote = value.isEmpty() ? "" : value.substring(0, 1);
    boolean quoted =
        value.length() >= 2 && (quote.equals("'") || quote.equals("\"")) && value.endsWith(quote);
    return quoted ? value.substring(1, value.length() - 1).replace(quote + quote, quote) : value;
  }
}
