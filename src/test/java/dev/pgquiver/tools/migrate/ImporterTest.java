package dev.pgquiver.tools.migrate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.UserConfig;
import dev.pgquiver.core.config.Validation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ImporterTest {
  private static final String INI =
      """
      [databases]
      shop = host=db1 dbname='the shop' pool_size=4 user=owner password='it''s'
      * = host=db2 auth_user=app
      [users]
      app = pool_mode=statement max_user_connections=3 query_timeout=9
      [pgbouncer]
      auth_type = hba
      auth_file = /etc/pgbouncer/userlist.txt
      auth_hba_file = hba.conf
      stats_users = app
      %include more.ini
      """;
  private static final Map<String, String> BESIDE =
      Map.of(
          "userlist.txt",
          "\"app\" \"a;b #c\"\n\"o\"\"neil\" \"two words\"\n",
          "hba.conf",
          "host shop all 10.1.0.0 255.255.0.0 reject\nhostssl all app,bob ::/0 md5\n",
          "more.ini",
          "query_wait_timeout = 2.5\nsyslog = 1\nlisten_port = 7000\nmade_up = 1\n");
  private static final String TOML =
      """
      [general]
      idle_timeout = 30000
      [pools.shop]
      query_parser_enabled = true
      query_parser_read_write_splitting = true
      sharding_function = "sha1"
      automatic_sharding_key = "data.id"
      [pools.shop.users.0]
      username = "app"
      password = "p"
      pool_size = 9
      server_username = "owner"
      server_password = "q"
      [pools.shop.shards.0]
      database = "a"
      servers = [["h1", 5432, "primary"], ["h2", 5432, "replica"]]
      mirrors = [["m", 5433, 0]]
      [pools.shop.shards.1]
      database = "b"
      servers = [["h3", 5432, "primary"]]
      """;

  private static UserConfig user(String fields) {
    return Documents.readJson(
        ("{" + fields + "}").replace('\'', '"').getBytes(UTF_8), UserConfig.class);
  }

  private static Importer.Result upload(String ini, UnaryOperator<String> save) {
    return Importer.fromUpload(
        Stream.concat(BESIDE.entrySet().stream(), Stream.of(Map.entry("pgbouncer.ini", ini)))
            .map(file -> Source.of(file.getKey(), save.apply(file.getValue()).getBytes(UTF_8)))
            .toList());
  }

  @Test
  void pgBouncersSettingsAreCarriedOrReported() {
    Importer.Result result = upload(INI, text -> text);
    Validation.check(result.toConfig());
    PoolConfig shop = result.pools().get("shop");
    assertThat(
            List.of(
                shop.database(),
                shop.mode(),
                shop.size(),
                shop.maxClients(),
                shop.timeouts().waitMs(),
                shop.serverUser()))
        .containsExactly("the shop", PoolConfig.Mode.SESSION, 4, 100, 2_500L, "owner");
    assertThat(shop.users())
        .containsExactly(
            user(
                "'name':'app','password':'a;b"
                    + " #c','maxServerConnections':3,'mode':'statement','timeouts':{'queryMs':9000}"),
            UserConfig.of("o\"neil", "two words"),
            user("'name':'owner','login':false").withPasswords("it's", null));
    assertThat(shop.access().stream().map(AccessRule::addresses))
        .containsExactly(List.of("10.1.0.0/16"), List.of("::/0"));
    assertThat(result.pools().get("*").authQuery().user()).isEqualTo("app");
    assertThat(result.consoleUsers())
        .containsExactly(new Config.ConsoleUser("app", "a;b #c", false));
    assertThat(
            result.notes().stream()
                .map(note -> note.where() + " " + note.setting() + " " + note.kind()))
        .containsExactlyInAnyOrder(
            "more.ini:2 syslog NOT_NEEDED",
            "more.ini:3 listen_port ATTENTION",
            "more.ini:4 made_up UNSUPPORTED");
  }

  @Property(seed = "1", tries = 100)
  void filesAsPeopleSaveThemGiveTheSameResult(@ForAll long seed) {
    Random random = new Random(seed);
    List<UnaryOperator<String>> followUps =
        List.of(
            text -> text.replace("\n", " \t; why\n"),
            text -> text.replace(" = ", "\t=  "),
            text ->
                text.replace("auth_type", "AUTH_Type")
                    .replace("[users]", "[ Users ]")
                    .replace("=statement", "=\"Statement\""),
            text -> "# note\n\n" + text,
            String::strip,
            text -> text.replace("\n", "\r\n"),
            text -> "\uFEFF" + text);
    Function<String, String> save =
        followUps.stream()
            .filter(habit -> random.nextBoolean())
            .<Function<String, String>>map(habit -> habit)
            .reduce(Function.identity(), Function::andThen);
    assertThat(upload(INI, save::apply).toConfig()).isEqualTo(upload(INI, text -> text).toConfig());
  }

  @Test
  void aMistakeIsReportedWithItsFileAndLine() {
    assertThatThrownBy(() -> upload(INI.replace("pool_size=4", "pool_size=four"), text -> text))
        .hasMessageStartingWith("pgbouncer.ini:2: pool_size is \"four\"");
    assertThatThrownBy(() -> upload(INI, text -> text.replace("2.5", "2,5")))
        .hasMessageStartingWith("more.ini:1:");
    assertThatThrownBy(() -> upload(INI.replace("'it''s'", "'open"), text -> text))
        .hasMessageStartingWith("pgbouncer.ini:2:");
    assertThatThrownBy(
            () ->
                Importer.fromUpload(
                    List.of(new Source("pgcat.toml", TOML.replace("\"q\"", "hunter2")))))
        .hasMessageStartingWith("pgcat.toml:13:")
        .hasMessageNotContaining("hunter2");
  }

  @Test
  void anUploadNeverReadsAPathThatItNames(@TempDir Path directory) throws IOException {
    Path list = Files.writeString(directory.resolve("users"), "\"app\" \"p\"");
    Path ini =
        Files.writeString(
            directory.resolve("a.ini"),
            "[databases]\nshop = host=h\n[pgbouncer]\nauth_file = " + list);
    assertThat(Importer.fromDisk(ini).pools().get("shop").users()).hasSize(1);
    assertThat(
            Importer.fromUpload(List.of(new Source("a.ini", Files.readString(ini))))
                .pools()
                .get("shop")
                .users())
        .isEmpty();
  }

  @Test
  void pgCatsShardsMirrorsAndRoutingAreCarried() {
    Importer.Result result = Importer.fromUpload(List.of(new Source("upload", TOML)));
    Validation.check(result.toConfig());
    PoolConfig shop = result.pools().get("shop");
    assertThat(
            List.of(
                shop.size(),
                shop.readRouting(),
                shop.sharding(),
                shop.timeouts().serverIdleMs(),
                shop.user("app").serverUser(),
                shop.mirrors().get(0).address()))
        .containsExactly(
            9,
            PoolConfig.ReadRouting.INFERRED,
            new PoolConfig.Sharding(PoolConfig.Sharding.Hash.SHA1, 0, null, null, null, null),
            30_000L,
            "owner",
            "m:5433");
    assertThat(
            shop.backends().stream()
                .map(backend -> backend.shard() + " " + backend.host() + " " + backend.database()))
        .containsExactly("0 h1 null", "0 h2 null", "1 h3 b");
    assertThat(result.notes())
        .anyMatch(
            note -> note.toString().startsWith("upload:7: automatic_sharding_key: unsupported"));
  }
}
