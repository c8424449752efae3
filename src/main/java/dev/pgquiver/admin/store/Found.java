package dev.pgquiver.admin.store;

import java.util.List;
import java.util.function.Function;

/** A part of what matches, and how much does. */
public record Found<T>(List<T> entries, int total) {
  static <R, T> Found<T> of(org.springframework.data.domain.Page<R> rows, Function<R, T> reading) {
    return new Found<>(rows.stream().map(reading).toList(), (int) rows.getTotalElements());
  }
}
