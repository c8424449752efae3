package dev.pgquiver.admin.store;

import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** When each token was last used, by the hash of its secret. */
public final class TokenUseStore {
  private final Store store;

  public TokenUseStore(Store store) {
    this.store = store;
  }

  public Map<String, Instant> all() {
    store.requireAvailable();
    return store.read(
        () ->
            store.rows(TokenUseRow.Repository.class).findAll().stream()
                .collect(Collectors.toMap(row -> row.hash, row -> row.usedAt)));
  }

  /** Keeps the later of two times, and drops those of tokens that are gone. */
  public void add(Map<String, Instant> uses, Set<String> existing) {
    store.requireAvailable();
    store.write(
        () -> {
          TokenUseRow.Repository rows = store.rows(TokenUseRow.Repository.class);
          Map<String, Instant> later = new HashMap<>(uses);
          for (TokenUseRow row : rows.findAll()) {
            later.computeIfPresent(row.hash, (hash, own) -> own.isAfter(row.usedAt) ? own : null);
            if (!existing.contains(row.hash)) {
              rows.delete(row);
            }
          }
          later.keySet().retainAll(existing);
          later.forEach(
              (hash, time) -> {
                TokenUseRow row = new TokenUseRow();
                row.hash = hash;
                row.usedAt = time;
                rows.save(row);
              });
        });
  }
}
