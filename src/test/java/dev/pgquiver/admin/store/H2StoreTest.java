package dev.pgquiver.admin.store;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class H2StoreTest extends StoreContract {
  private final Path data;

  H2StoreTest(@TempDir Path data) {
    super(StoreAddress.inDirectory(data));
    this.data = data;
  }

  @Test
  void aCrashLosesNoWriteThoughSpaceInTheFileIsReused(@TempDir Path crashed) throws IOException {
    sql.update("SET RETENTION_TIME 0");
    for (int size = 1; size <= 40; size++) {
      StoreVersion answered = save(Map.of("shop", pool(size, 1))).version();
      Files.copy(
          data.resolve(DataDirectory.DATABASE),
          crashed.resolve(DataDirectory.DATABASE),
          StandardCopyOption.REPLACE_EXISTING);
      assertThat(StoreProbe.of(StoreAddress.readOnly(crashed), VAULT).version()).contains(answered);
    }
  }
}
