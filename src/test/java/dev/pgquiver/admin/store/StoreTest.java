package dev.pgquiver.admin.store;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.flywaydb.core.Flyway;
import org.flywaydb.core.api.MigrationInfoService;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StoreTest {
  @Test
  void theSchemaVersionIsThatOfTheLastMigration(@TempDir Path data) {
    try (DataDirectory directory = new DataDirectory(data, null);
        Store store = new Store(directory)) {
      store.migrate();
      MigrationInfoService info = Flyway.configure().dataSource(store.dataSource()).load().info();
      assertThat(info.pending()).isEmpty();
      assertThat(info.current().getVersion().getVersion()).isEqualTo(Store.SCHEMA_VERSION);
    }
  }
}
