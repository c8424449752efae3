package dev.pgquiver.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.admin.store.ApiToken;
import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.Snapshot;
import dev.pgquiver.admin.store.SnapshotStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.store.StoreAddress;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Served;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.util.FileSystemUtils;
import tools.jackson.databind.JsonNode;

/**
 * What the API acknowledged outlives crashes, and a data directory in trouble is left as it was.
 */
class DataDirectoryIT {
  @TempDir Path scratch;

  private static Config config(int round) {
    return new Config(
        Map.of(
            "a",
            Postgres.pool("postgres", round, ""),
            "b" + round,
            Postgres.pool("postgres", round, "")),
        List.of());
  }

  @Test
  void afterAKillEachChangeIsWhollyThereOrWhollyAbsent() throws Exception {
    Random random = new Random(1);
    try (Served served = new Served(scratch.resolve("data")).start()) {
      AtomicInteger acknowledged = new AtomicInteger();
      for (int kill = 0; kill < Integer.getInteger("kills", 2); kill++) {
        served.api("PUT", "/config", config(acknowledged.incrementAndGet()));
        CompletableFuture<?> changes =
            Attempt.inBackground(
                () -> {
                  while (true) {
                    served.api("PUT", "/config", config(acknowledged.get() + 1));
                    acknowledged.incrementAndGet();
                  }
                });
        served.api("POST", "/pools/a/pause", "");
        Thread.sleep(100 + random.nextInt(600));
        served.close();
        changes.handle((never, failure) -> true).join();
        JsonNode pools = served.start().get("/config").get("pools");
        int size = pools.at("/a/size").asInt();
        assertThat(size).isBetween(acknowledged.get(), acknowledged.get() + 1);
        assertThat(pools.propertyNames()).containsExactly("a", "b" + size);
        assertThat(served.get("/revisions").get("total").asInt()).isEqualTo(size);
        assertThat(served.get("/pools/a/status").get("paused").asBoolean()).isTrue();
        acknowledged.set(size);
      }
      assertThat(Program.jar(served.environment, "serve").finish(1))
          .hasLineCount(1)
          .contains("another pgquiver is using");
      served.send(
          "GET",
          "/api/v1/backup",
          "",
          HttpResponse.BodyHandlers.ofFile(scratch.resolve("backup.zip")));
    }
    Served restored = new Served(scratch.resolve("restored"));
    Program.jar(restored.environment, "restore", scratch + "/backup.zip").finish(0);
    assertThat(Program.jar(restored.environment, "restore", scratch + "/backup.zip").finish(1))
        .contains("already holds");
    restored.environment.remove("PGQUIVER_ADMIN_PASSWORD");
    restored.password =
        Program.jar(restored.environment, "reset-admin-password")
            .finish(0)
            .strip()
            .replaceAll(".* ", "");
    try (Served served = restored.start()) {
      assertThat(served.get("/pools").get("total").asInt()).isEqualTo(2);
      assertThat(Postgres.value(served.tcpPort, "a", "SELECT 1")).isEqualTo("1");
      assertThat(served.data.resolve("tls/ca.crt"))
          .hasSameBinaryContentAs(scratch.resolve("data/tls/ca.crt"));
    }
  }

  private Path fixture(String name) throws IOException {
    FileSystemUtils.copyRecursively(
        Path.of("src/test/resources/data-directories", name), scratch.resolve(name));
    return scratch.resolve(name);
  }

  @Test
  void aDataDirectoryOfAnEarlierVersionOpensWhole() throws IOException {
    try (Served served = new Served(fixture("V1"))) {
      served.environment.remove("PGQUIVER_ADMIN_PASSWORD");
      served.start();
      assertThat(served.get("/config").toString())
          .contains("\"size\":7", "\"readRouting\":\"declared\"", "10.0.0.0/8", "watcher");
      RawClient.open(served.tcpPort).logIn("watcher", "watcher-secret", "pgbouncer").close();
      assertThat(served.get("/tokens").at("/items/0").toString())
          .contains("\"name\":\"prometheus\"", "\"role\":\"viewer\"", "\"readOnly\":true");
      assertThat(served.api("POST", "/revisions/1/rollback", "").at("/pools/shop/size").asInt())
          .isEqualTo(5);

      try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
          Served second = new Served(scratch.resolve("second"))) {
        second.environment.put("PGQUIVER_TCP_PORT", "" + taken.getLocalPort());
        assertThat(second.launch().finish(1)).hasLineCount(1).contains("cannot listen on TCP");
      }
    }
  }

  @Test
  void theStoreOfTheSecondReleaseKeepsItsAccountsTokensEventsAndHistory() throws IOException {
    try (DataDirectory directory = new DataDirectory(fixture("V3"), null);
        Store store = new Store(StoreAddress.inDirectory(directory.path()), directory.vault())) {
      directory.inspectStore();
      SnapshotStore snapshots = new SnapshotStore(store);
      Snapshot stored = snapshots.load(null);
      assertThat(stored.config().pools().get("shop").users().get(0).password())
          .isEqualTo("app-secret");
      assertThat(snapshots.configAt(1).orElseThrow().pools().get("shop").size()).isEqualTo(5);
      assertThat(stored.accounts().get("ann").role()).isEqualTo(Role.OPERATOR);
      assertThat(stored.tokens().values())
          .extracting(ApiToken::pools)
          .containsExactly(List.of("shop"));
      assertThat(
              new EventStore(store)
                  .find(
                      new EventStore.Filter("admin", null, null, null, null, null), List.of(), 0, 9)
                  .total())
          .isEqualTo(4);
    }
  }

  private static void inspect(Path data, String key) {
    try (DataDirectory directory = new DataDirectory(data, key)) {
      directory.inspectStore();
    }
  }

  @Test
  void aWrongKeyOrADamagedFileIsNamedAndLeftAlone() throws IOException {
    Path data = fixture("V1");
    Path file = data.resolve("pgquiver.mv.db");
    byte[] sound = Files.readAllBytes(file);
    assertThatThrownBy(() -> inspect(data, "another key, long enough"))
        .hasMessageContaining("secret key does not open");
    assertThat(file).hasBinaryContent(sound);
    for (byte[] damaged :
        List.of(
            new byte[0], Arrays.copyOf(sound, 9_000), "garbage".repeat(3_000).getBytes(UTF_8))) {
      Files.write(file, damaged);
      assertThatThrownBy(() -> inspect(data, null)).hasMessageContaining("is damaged");
      assertThat(file).hasBinaryContent(damaged);
    }
    Files.delete(data.resolve("secret.key"));
    assertThatThrownBy(() -> new DataDirectory(data, null)).hasMessageContaining("key of");
  }
}
