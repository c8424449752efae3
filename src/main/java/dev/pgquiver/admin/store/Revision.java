package dev.pgquiver.admin.store;

import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One change of the configuration. */
public record Revision(
    long id, String author, Instant madeAt, String summary, List<Change> changes) {
  /** One field's difference. A side is null where the field did not exist. Passwords are masked. */
  public record Change(String field, @Nullable String before, @Nullable String after) {}
}
