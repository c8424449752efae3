package dev.pgquiver.admin.configuration;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.store.Revision;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.core.config.InvalidConfig;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.ResponseEntity;

/** What a change would do: its first 500 differences, and how many it has. */
public record DryRun(List<Revision.Change> items, int total) {
  public static final String HELP = "true: validate, return the differences, and change nothing";

  /** A value that is misspelt must not make the change. */
  public static boolean isAsked(@Nullable String value) {
    if (value == null || value.equalsIgnoreCase("false")) {
      return false;
    }
    if (!value.matches("(?i)true|1|")) {
      throw new InvalidConfig("dryRun", "must be true or false");
    }
    AuditEntry.current().ifPresent(AuditEntry::markDry);
    return true;
  }

  public static ResponseEntity<DryRun> reply(Page<Revision.Change> changes) {
    return ResponseEntity.ok(new DryRun(changes.items(), changes.total()));
  }
}
