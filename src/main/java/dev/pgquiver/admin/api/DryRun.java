package dev.pgquiver.admin.api;

import dev.pgquiver.admin.events.Deed;
import dev.pgquiver.admin.service.Page;
import dev.pgquiver.admin.store.Revision;
import dev.pgquiver.config.InvalidConfig;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.ResponseEntity;

/** What a change would do: its first 500 differences, and how many it has. */
record DryRun(List<Revision.Change> items, int total) {
  static final String HELP = "true: validate, return the differences, and change nothing";

  /** A value that is misspelt must not make the change. */
  static boolean isAsked(@Nullable String value) {
    if (value == null || value.equalsIgnoreCase("false")) {
      return false;
    }
    if (!value.matches("(?i)true|1|")) {
      throw new InvalidConfig("dryRun", "must be true or false");
    }
    Deed.current().ifPresent(Deed::markDry);
    return true;
  }

  static ResponseEntity<DryRun> reply(Page<Revision.Change> changes) {
    return ResponseEntity.ok(new DryRun(changes.items(), changes.total()));
  }
}
