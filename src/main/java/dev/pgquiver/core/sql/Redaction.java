package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.regex.Pattern;

/** Makes a statement fit to show to an operator. */
public final class Redaction {
  /** Longer texts are cut, which also bounds what a session's trail keeps alive. */
  public static final int MAX_SHOWN = 1024;

  private static final Pattern SECRET =
      Pattern.compile("(?i)passw|secret|crypt|://[^/@\\s]*:[^/@\\s]*@");

  private Redaction() {}

  /** The start of the text. If it mentions a secret, all of its strings are masked. */
  public static String show(byte[] text) {
    byte[] shown = text.length > MAX_SHOWN ? Arrays.copyOf(text, MAX_SHOWN) : text;
    String ellipsis = shown.length < text.length ? "…" : "";
    String plain = new String(shown, UTF_8);
    if (!SECRET.matcher(plain).find()) {
      return plain + ellipsis;
    }
    // The session's reading of backslashes is not known here, so nothing after one is shown.
    Tokens tokens = new Tokens(shown, Dialect.STANDARD);
    StringBuilder masked = new StringBuilder();
    int at = 0;
    for (int token = 0; token < tokens.count(); token++) {
      if (tokens.kind(token) != Tokens.Kind.STRING) {
        continue;
      }
      masked.append(new String(shown, at, tokens.start(token) - at, UTF_8)).append("'***'");
      if (tokens.contains(token, '\\')) {
        return masked + "…";
      }
      at = tokens.end(token);
    }
    return masked + new String(shown, at, shown.length - at, UTF_8) + ellipsis;
  }
}
