package dev.pgquiver.admin.store;

import dev.pgquiver.core.config.Role;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.springframework.jdbc.core.RowMapper;

/** The accounts and tokens that were made through the API. */
public final class AccountStore {
  /** {@code verifier} is SCRAM's. */
  public record Stored(String name, Role role, String verifier) {}

  private final Store store;

  public AccountStore(Store store) {
    this.store = store;
  }

  public List<Stored> accounts() {
    return store.read(
        () ->
            store.jdbc.query(
                "SELECT name, role, verifier FROM account",
                (row, number) ->
                    new Stored(
                        row.getString(1),
                        Role.valueOf(row.getString(2)),
                        store.vault.open(row.getString(3)))));
  }

  public void put(Stored account) {
    store.write(
        () ->
            store.jdbc.update(
                "MERGE INTO account (name, role, verifier) VALUES (?, ?, ?)",
                account.name,
                account.role.name(),
                store.vault.seal(account.verifier)));
  }

  public void remove(String name) {
    store.write(() -> store.jdbc.update("DELETE FROM account WHERE name = ?", name));
  }

  /** By the hash of each secret, like the next. */
  public Map<String, ApiToken> tokens() {
    return byHash(
        "SELECT hash, id, name, role, pools, made_at, expires_at FROM token",
        (row, number) ->
            new ApiToken(
                row.getString(2),
                row.getString(3),
                Role.valueOf(row.getString(4)),
                List.of(Store.parse(row.getString(5), String[].class)),
                row.getObject(6, Instant.class),
                row.getObject(7, Instant.class)));
  }

  public Map<String, Instant> lastUses() {
    return byHash(
        "SELECT hash, used_at FROM token_use", (row, number) -> row.getObject(2, Instant.class));
  }

  private <T> Map<String, T> byHash(String query, RowMapper<T> reader) {
    return store.read(
        () ->
            store
                .jdbc
                .query(
                    query, (row, number) -> Map.entry(row.getString(1), reader.mapRow(row, number)))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue)));
  }

  public void addToken(ApiToken token, String hash) {
    store.write(
        () ->
            store.jdbc.update(
                "INSERT INTO token (hash, id, name, role, pools, made_at, expires_at) VALUES (?, ?,"
                    + " ?, ?, ?, ?, ?)",
                hash,
                token.id(),
                token.name(),
                token.role().name(),
                Store.json(token.pools()),
                Store.timestamp(token.madeAt()),
                Store.timestamp(token.expiresAt())));
  }

  public void removeToken(String id) {
    store.write(() -> store.jdbc.update("DELETE FROM token WHERE id = ?", id));
  }

  public void saveLastUses(Map<String, Instant> uses) {
    store.write(
        () -> {
          store.jdbc.update("DELETE FROM token_use");
          uses.forEach(
              (hash, time) ->
                  store.jdbc.update(
                      "INSERT INTO token_use (hash, used_at) VALUES (?, ?)",
                      hash,
                      Store.timestamp(time)));
        });
  }
}
