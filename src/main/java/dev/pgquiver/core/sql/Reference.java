package dev.pgquiver.core.sql;

import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Something of the session that code refers to by name.
 *
 * @param name {@link #ANY} if the text does not give it
 */
public record Reference(Kind kind, String name) {
  public static final String ANY = "";

  /** The name in a reference by lastval, which means whichever sequence was advanced last. */
  public static final String LAST_SEQUENCE = "lastval";

  /** The same in a reference that locks sequences as nextval does, and advances none. */
  public static final String LOCKED_SEQUENCES = "locked";

  private static final Pattern PARAMETER = Pattern.compile("\0(\\d{1,5})\0");

  /** Stands in a name for the value of a parameter, which is given as {@code $1}. */
  static String parameter(String token) {
    return "\0" + token.substring(1) + "\0";
  }

  public boolean needsValues() {
    return name.indexOf('\0') >= 0;
  }

  /** With a Bind's values in place of its parameters, as far as they are plain text. */
  Reference bind(List<String> values) {
    String bound =
        PARAMETER
            .matcher(name)
            .replaceAll(
                parameter -> {
                  int number = Integer.parseInt(parameter.group(1));
                  String value =
                      number > 0 && number <= values.size() ? values.get(number - 1) : "";
                  return Matcher.quoteReplacement(
                      !value.matches("[ -~]{1,200}")
                          ? parameter.group()
                          : kind == Kind.READS_SEQUENCE
                              ? Quoting.text(value)
                              : value.toLowerCase(Locale.ROOT));
                });
    return new Reference(kind, bound);
  }

  public enum Kind {
    /** Reads a custom setting in a way that tells a missing one from an empty one. */
    READS_SETTING,
    /** Sets a custom setting for the transaction only, after which it exists and is empty. */
    DEFINES_SETTING,
    /** Resets a setting where the pooler cannot follow with the startup value. */
    RESETS_SETTING,
    /** The name is an SQL expression for the sequence's regclass. */
    READS_SEQUENCE
  }
}
