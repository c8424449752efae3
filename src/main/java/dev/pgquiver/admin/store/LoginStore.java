package dev.pgquiver.admin.store;

import java.time.Instant;
import java.util.List;
import java.util.Optional;

/** Browsers' sessions, so that they outlast a restart and hold on every appliance. */
public final class LoginStore {
  /**
   * One session.
   *
   * @param hash that of its cookie, so that a backup holds none that works
   * @param actor JSON; empty before a login
   * @param attributes all others, as text; empty if there are none
   */
  public record Login(String hash, String actor, Instant seenAt, String attributes) {}

  private final Store store;

  public LoginStore(Store store) {
    this.store = store;
  }

  private LoginRow.Repository rows() {
    return store.rows(LoginRow.Repository.class);
  }

  private Login loginOf(LoginRow row) {
    return new Login(
        row.hash,
        row.actor,
        row.seenAt,
        row.attributes == null ? "" : store.vault.open(row.attributes));
  }

  public Optional<Login> find(String hash) {
    store.requireAvailable();
    return store.read(() -> rows().findById(hash).map(this::loginOf));
  }

  public List<Login> all() {
    store.requireAvailable();
    return store.read(() -> rows().findAll().stream().map(this::loginOf).toList());
  }

  public void put(Login login) {
    LoginRow row = new LoginRow();
    row.hash = login.hash;
    row.actor = login.actor;
    row.seenAt = login.seenAt;
    row.attributes = login.attributes.isEmpty() ? null : store.vault.seal(login.attributes);
    store.requireAvailable();
    store.write(() -> rows().save(row));
  }

  public void remove(String hash) {
    store.requireAvailable();
    store.write(() -> rows().delete((row, is) -> is.equal(row.get("hash"), hash)));
  }
}
