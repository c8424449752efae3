package dev.pgquiver.admin.store;

import java.time.Instant;
import java.util.List;

/** Browsers' logins, so that they outlast a restart. */
public final class LoginStore {
  /** {@code hash} is that of its cookie, and {@code actor} is JSON. */
  public record Row(String hash, String actor, Instant seenAt) {}

  private final Store store;

  public LoginStore(Store store) {
    this.store = store;
  }

  public List<Row> all() {
    return store.read(
        () ->
            store.jdbc.query(
                "SELECT hash, actor, seen_at FROM login",
                (row, number) ->
                    new Row(row.getString(1), row.getString(2), row.getObject(3, Instant.class))));
  }

  public void put(Row login) {
    store.write(
        () ->
            store.jdbc.update(
                "MERGE INTO login (hash, actor, seen_at) VALUES (?, ?, ?)",
                login.hash,
                login.actor,
                Store.timestamp(login.seenAt)));
  }

  public void remove(String hash) {
    store.write(() -> store.jdbc.update("DELETE FROM login WHERE hash = ?", hash));
  }
}
