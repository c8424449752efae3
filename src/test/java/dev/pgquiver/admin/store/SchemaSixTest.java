package dev.pgquiver.admin.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.pgquiver.core.config.Role;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.util.FileSystemUtils;

/** The store as migration 6 left it, when two tokens could have one name. */
class SchemaSixTest {
  @Test
  void itIsKnownToBeInUseAndOpensWithBothTokensOfOneName(@TempDir Path data) throws IOException {
    FileSystemUtils.copyRecursively(Path.of("src/test/resources/data-directories/V6"), data);
    try (DataDirectory directory = new DataDirectory(data, null);
        Store store = new Store(StoreAddress.inDirectory(data), directory.vault())) {
      assertThat(StoreProbe.of(StoreAddress.readOnly(data), directory.vault()).isUnused())
          .isFalse();
      store.open();
      Snapshot stored = new SnapshotStore(store).load(null);
      assertThat(stored.config().pools()).containsOnlyKeys("shop");
      assertThat(stored.accounts()).containsOnlyKeys("ann");
      assertThat(stored.tokens().values())
          .extracting(ApiToken::name, ApiToken::role, ApiToken::madeBy)
          .containsExactlyInAnyOrder(
              tuple("deploy", Role.VIEWER, null), tuple("deploy", Role.OPERATOR, null));
    }
  }
}
