package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Passwords;
import java.util.UUID;
import org.flywaydb.core.api.MigrationVersion;
import org.flywaydb.core.api.migration.Context;
import org.flywaydb.core.api.migration.JavaMigration;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;

/** Migration 5 of an H2 store: each revision's whole document becomes {@link ConfigParts}. */
final class SplitRevisions implements JavaMigration {
  private final Vault vault;

  SplitRevisions(Vault vault) {
    this.vault = vault;
  }

  @Override
  public MigrationVersion getVersion() {
    return MigrationVersion.fromVersion("5");
  }

  @Override
  public String getDescription() {
    return "split revisions";
  }

  @Override
  public @Nullable Integer getChecksum() {
    return null;
  }

  @Override
  public boolean canExecuteInTransaction() {
    return true;
  }

  @Override
  public void migrate(Context context) {
    JdbcTemplate jdbc =
        new JdbcTemplate(new SingleConnectionDataSource(context.getConnection(), true));
    jdbc.update("DELETE FROM config_part");
    Config before = Config.EMPTY;
    // One at a time, since together they can be gigabytes.
    for (Long id : jdbc.queryForList("SELECT id FROM revision ORDER BY id", Long.class)) {
      String document =
          jdbc.queryForObject("SELECT document FROM revision WHERE id = ?", String.class, id);
      Config after =
          Passwords.map(
              Store.parse(requireNonNull(document), Config.class),
              (pool, user, password) -> password == null ? null : vault.open(password));
      ConfigParts.Edit edit = ConfigParts.between(before, after);
      for (ConfigParts.Key key : edit.removed()) {
        jdbc.update(
            "UPDATE config_part SET removed_in = ? WHERE pool = ? AND part = ? AND removed_in IS"
                + " NULL",
            id,
            key.pool(),
            key.part());
      }
      edit.added()
          .forEach(
              (key, json) ->
                  jdbc.update(
                      "INSERT INTO config_part (id, pool, part, added_in, document) VALUES (?, ?,"
                          + " ?, ?, ?)",
                      UUID.randomUUID().toString(),
                      key.pool(),
                      key.part(),
                      id,
                      vault.seal(json)));
      before = after;
    }
  }
}
