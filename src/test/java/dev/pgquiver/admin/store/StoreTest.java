package dev.pgquiver.admin.store;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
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

  @Test
  void aCrashLosesNoWriteThoughSpaceInTheFileIsReused(@TempDir Path data, @TempDir Path crashed)
      throws IOException {
    try (DataDirectory directory = new DataDirectory(data, null);
        Store store = new Store(directory)) {
      store.migrate();
      store.jdbc.update("SET RETENTION_TIME 0");
      Files.copy(data.resolve("secret.key"), crashed.resolve("secret.key"));
      for (long mark = 1; mark <= 40; mark++) {
        store.saveSessionIdMark(mark);
        Files.copy(
            data.resolve(DataDirectory.DATABASE),
            crashed.resolve(DataDirectory.DATABASE),
            StandardCopyOption.REPLACE_EXISTING);
        try (DataDirectory copy = new DataDirectory(crashed, null);
            Store reopened = new Store(copy)) {
          assertThat(reopened.sessionIdMark()).isEqualTo(mark);
        }
      }
    }
  }
}
