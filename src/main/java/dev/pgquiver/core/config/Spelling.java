package dev.pgquiver.core.config;

import static java.util.stream.Collectors.joining;

import java.util.Arrays;
import java.util.Locale;

/**
 * How counts and enum values are written. Those are in lower case, and sslmodes as libpq has them.
 */
public final class Spelling {
  private Spelling() {}

  public static String of(Enum<?> value) {
    String lower = value.name().toLowerCase(Locale.ROOT);
    return value instanceof BackendConfig.SslMode ? lower.replace('_', '-') : lower;
  }

  public static <E extends Enum<E>> E read(Class<E> type, String text) {
    for (E value : type.getEnumConstants()) {
      if (of(value).equalsIgnoreCase(text)) {
        return value;
      }
    }
    throw new IllegalArgumentException("must be one of " + choices(type));
  }

  static String choices(Class<?> type) {
    return Arrays.stream(type.getEnumConstants())
        .map(value -> of((Enum<?>) value))
        .collect(joining(", "));
  }

  /** A count with its noun, such as "1 client" or "1,200 clients". */
  public static String some(long count, String noun) {
    return String.format(Locale.ROOT, "%,d %s%s", count, noun, count == 1 ? "" : "s");
  }
}
