package dev.pgquiver.admin.store;

import dev.pgquiver.appliance.engine.Controls;
import dev.pgquiver.transport.SetupException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * A look at a store that changes nothing, and takes neither Flyway's nor Hibernate's time to load.
 *
 * @param schema the number of its last migration; 0 if it is empty
 * @param instance when and where its first migration ran
 */
public record StoreProbe(int schema, Map<String, String> settings, String instance) {
  /** That of the last migration. */
  static final int CURRENT = 7;

  /** The first whose settings hold the version and the controls. */
  private static final int FIRST_WITH_VERSION = 6;

  /** A store that a later release has migrated. */
  public static final class TooNew extends SetupException {
    private static final long serialVersionUID = 1;

    TooNew(StoreAddress address) {
      super(
          address.name()
              + " was written by a later version of pgquiver; nothing was changed, so run that"
              + " version or a later one");
    }
  }

  public static StoreProbe of(StoreAddress address, Vault vault) {
    try (Connection connection = address.source().getConnection()) {
      return of(connection, vault);
    } catch (SQLException failure) {
      throw address.unavailable(failure);
    }
  }

  /** Throws a {@link SetupException} if the key does not fit. */
  static StoreProbe of(Connection connection, Vault vault) throws SQLException {
    int schema =
        pairs(
                connection,
                "SELECT \"version\", '' FROM \"flyway_schema_history\" WHERE \"success\" AND"
                    + " \"version\" IS NOT NULL")
            .keySet()
            .stream()
            .mapToInt(version -> Integer.parseInt(version.split("\\.")[0]))
            .max()
            .orElse(0);
    Map<String, String> settings = new HashMap<>();
    if (schema > 0) {
      pairs(
              connection,
              "SELECT name, content FROM setting WHERE name IN ('admin', 'version', 'controls',"
                  + " 'authority')")
          .forEach((name, content) -> settings.put(name, vault.open(content)));
    }
    Map<String, String> first =
        connection.isWrapperFor(org.postgresql.PGConnection.class)
            ? pairs(
                connection,
                "SELECT tableoid, extract(epoch FROM installed_on) FROM flyway_schema_history ORDER"
                    + " BY installed_rank LIMIT 1")
            : Map.of();
    return new StoreProbe(schema, settings, first.isEmpty() ? "" : first.toString());
  }

  /** Empty if there is no such table. */
  private static Map<String, String> pairs(Connection connection, String query)
      throws SQLException {
    Map<String, String> rows = new HashMap<>();
    try (Statement statement = connection.createStatement();
        ResultSet row = statement.executeQuery(query)) {
      while (row.next()) {
        rows.put(row.getString(1), row.getString(2));
      }
    } catch (SQLException failure) {
      if (!String.valueOf(failure.getSQLState()).matches("42P01|42S0[234]")) {
        throw failure;
      }
    }
    return rows;
  }

  public StoreProbe requireKnown(StoreAddress address) {
    if (schema > CURRENT) {
      throw new TooNew(address);
    }
    return this;
  }

  /** Empty until a release that keeps versions has opened it. */
  public Optional<StoreVersion> version() {
    return setting(SettingRow.VERSION, StoreVersion.class);
  }

  public Controls controls() {
    return setting(SettingRow.CONTROLS, Controls.class).orElse(Controls.NONE);
  }

  /** Whether nobody has stored a configuration in it. */
  public boolean isUnused() {
    return version().filter(version -> version.revision() > 0).isEmpty();
  }

  private <T> Optional<T> setting(String name, Class<T> type) {
    return Optional.ofNullable(
            schema >= FIRST_WITH_VERSION && schema <= CURRENT ? settings.get(name) : null)
        .map(json -> Store.parse(json, type));
  }

  @Override
  public String toString() {
    return "StoreProbe[" + schema + "]";
  }
}
