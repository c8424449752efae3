package dev.pgquiver.admin.web;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.InvalidConfig;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A part of a long list, and how long the whole is. */
public record Page<T>(List<T> items, int total) {
  public static final int MAX_LIMIT = 1_000;

  /** Which part is wanted. */
  public record Window(@Nullable Integer offset, @Nullable Integer limit) {
    public int from() {
      if (offset != null && offset < 0) {
        throw new InvalidConfig("offset", "must not be negative");
      }
      return requireNonNullElse(offset, 0);
    }

    public int size() {
      if (limit != null && (limit < 1 || limit > MAX_LIMIT)) {
        throw new InvalidConfig(
            "limit", "must be from 1 to " + MAX_LIMIT + "; use offset for more");
      }
      return requireNonNullElse(limit, 100);
    }

    public <T> Page<T> of(List<T> all) {
      return new Page<>(all.stream().skip(from()).limit(size()).toList(), all.size());
    }
  }
}
