package dev.pgquiver.core.config;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Fills in the fields that a document leaves out. */
final class Defaults {
  private Defaults() {}

  static <T> T or(@Nullable T value, T fallback) {
    return value == null ? fallback : value;
  }

  static <T> List<T> list(@Nullable List<T> values) {
    return values == null ? List.of() : List.copyOf(values);
  }
}
