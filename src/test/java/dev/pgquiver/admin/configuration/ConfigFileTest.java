package dev.pgquiver.admin.configuration;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.InvalidConfig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ConfigFileTest {
  private static final String SOUND =
      """
      pools:
        shop:
          size: 3
          backends: [{name: main, host: db, port: 5432}]
          users: [{name: app, password: "${env:NOT_SET_ANYWHERE}"}]
      tokens: [{name: prometheus, hash: "${file:missing}", expiresAt: "2040-01-01T00:00:00Z"}]
      """;

  @TempDir Path directory;
  private final List<String> absent = new ArrayList<>();

  private Config check(String text) throws IOException {
    return new ConfigFile(Files.writeString(directory.resolve("pools.yml"), text))
        .check(absent::add);
  }

  @Test
  void secretsThatAreElsewhereAreNamedAndDoNotChangeTheHash() throws IOException {
    String hash = ConfigHash.of(check(SOUND));
    assertThat(absent).hasSize(2).first().asString().contains("NOT_SET_ANYWHERE");
    assertThat(ConfigHash.of(check(SOUND.replace("${env:NOT_SET_ANYWHERE}", "plain"))))
        .isEqualTo(hash);
    assertThat(ConfigHash.of(check(SOUND.replace("size: 3", "size: 4")))).isNotEqualTo(hash);
  }

  @Test
  void everyWrongFieldIsNamedOnce() {
    String wrong =
        SOUND
                .replace("size: 3", "sise: 3\n    mode: fast\n    minSize: -1")
                .replace("5432", "many")
                .replace("2040-01-01T00:00:00Z", "soon")
                .replace("${file:missing}", "pgq_the_secret_itself")
            + "accounts: [{name: admin}, {name: ann, password: short}]";
    assertThatThrownBy(() -> check(wrong))
        .hasMessageNotContaining("pgq_the")
        .isInstanceOfSatisfying(
            InvalidConfig.class,
            invalid ->
                assertThat(invalid.problems())
                    .extracting(InvalidConfig.Problem::field)
                    .containsExactlyInAnyOrder(
                        "pools.shop.sise",
                        "pools.shop.mode",
                        "pools.shop.minSize",
                        "pools.shop.backends[0].port",
                        "tokens[0].expiresAt",
                        "tokens[0].hash",
                        "accounts[0].name",
                        "accounts[1].password"));
  }

  @Test
  void aFileThatIsStillBeingWrittenIsNotPutInForce() throws IOException {
    String first =
        "pools:\n"
            + "  a: {backends: [{name: main, host: db}], users: [{name: app, password:"
            + " \"${file:secret}\"}]}\n";
    String second =
        "  b: {backends: [{name: main, host: db}], users: [{name: app, password: x}]}\n";
    Path secret = Files.writeString(directory.resolve("secret"), "one");
    Path file = Files.writeString(directory.resolve("pools.yml"), first + second);
    ConfigFileWatch watch = new ConfigFileWatch(new ConfigFile(file));
    Config inForce = watch.now(0);
    IntFunction<Config> at = seconds -> watch.settled(inForce, seconds * 1_000_000_000L);
    Files.writeString(file, "");
    assertThat(at.apply(10)).isNull();
    Files.writeString(file, first.replace("db", "other"));
    assertThat(Stream.of(11, 12, 15).map(at::apply)).containsOnlyNulls();
    Files.writeString(file, first + second.replace("x}", "y}"));
    assertThat(at.apply(16)).isNull();
    assertThat(at.apply(17).pools().get("b").user("app").password()).isEqualTo("y");
    Files.writeString(secret, "two");
    assertThat(at.apply(18)).isNull();
    assertThat(at.apply(19).pools().get("a").user("app").password()).isEqualTo("two");
    Files.writeString(file, first);
    assertThat(at.apply(20)).isNull();
    assertThat(at.apply(25).pools()).containsOnlyKeys("a");
  }
}
