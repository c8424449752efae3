package dev.pgquiver.config;

import static java.util.stream.Collectors.joining;

import java.util.Arrays;
import java.util.Locale;

/** How enum values are written in documents: in lower case, and sslmodes as libpq has them. */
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
}
