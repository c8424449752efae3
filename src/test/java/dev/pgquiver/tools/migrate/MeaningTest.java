package dev.pgquiver.tools.migrate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.catalog.CatalogBuilder;
import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.routing.Lookahead;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.state.Settings;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** An import keeps what a setting meant to PgBouncer or PgCat, or says that it cannot. */
class MeaningTest {
  private static final Catalog CATALOG =
      new CatalogBuilder().builtIns(List.of(List.of("reads", "select"))).build();

  private static Importer.Result bouncer(String databases, String settings, String hba) {
    return Importer.fromUpload(
        List.of(
            new Source(
                "pgbouncer.ini",
                "[databases]\n"
                    + databases
                    + "\n[pgbouncer]\nauth_file = users #1.txt\n"
                    + settings),
            new Source("users #1.txt", "\"app\" \"p\""),
            new Source("hba.conf", hba)));
  }

  private static Stream<String> noted(Importer.Result result) {
    return result.notes().stream().map(Note::setting);
  }

  @Test
  void valuesKeepWhatLooksLikeACommentOrAQuote() {
    String query = "SELECT u, p #>> '{}' FROM logins WHERE u = $1 ;";
    PoolConfig pool =
        bouncer(
                "shop = host=db user=owner password=\"a#b\" connect_query='SELECT 1 ; SELECT 2' ;"
                    + " why",
                "auth_user = app\nauth_query = " + query,
                "")
            .pools()
            .get("shop");
    assertThat(
            List.of(
                pool.authQuery().query(),
                pool.user("owner").password(),
                pool.connectQuery(),
                pool.user("app").password()))
        .containsExactly(query, "\"a#b\"", "SELECT 1 ; SELECT 2", "p");
  }

  @ParameterizedTest
  @ValueSource(strings = {"alpha app", "app\talpha", "alpha ,app, ", "alpha,,  app"})
  void aListOfUsersIsSplitAtCommasAndAtSpaces(String list) {
    for (String setting : List.of("admin_users", "stats_users")) {
      Importer.Result result = bouncer("shop = host=db", setting + " = " + list, "");
      assertThat(result.consoleUsers())
          .containsExactly(new Config.ConsoleUser("app", "p", setting.equals("admin_users")));
      assertThat(result.notes()).anyMatch(note -> note.message().startsWith("alpha has no"));
    }
  }

  @Test
  void aZeroKeepsItsMeaning() {
    Importer.Result result =
        bouncer(
            "shop = host=db reserve_pool_size=5",
            "server_connect_timeout = 0\n"
                + "reserve_pool_timeout = 0\n"
                + "server_lifetime = 0\n"
                + "client_idle_timeout = 9",
            "");
    PoolConfig pool = result.pools().get("shop");
    assertThat(
            List.of(
                pool.timeouts().connectMs(), pool.reserveSize(), pool.timeouts().clientIdleMs()))
        .containsExactly(600_000L, 0, 9_000L);
    assertThat(noted(result))
        .containsExactlyInAnyOrder("server_connect_timeout", "server_lifetime");
  }

  @Test
  void theMinimumAndTheAuthQueryFollowTheClient() {
    Map<String, PoolConfig> pools =
        bouncer("* = host=db\nforced = host=db user=app", "min_pool_size = 2\nauth_user = app", "")
            .pools();
    assertThat(
            List.of(
                pools.get("*").minSizeNeedsClients(),
                pools.get("forced").minSizeNeedsClients(),
                pools.get("*").authQuery().followsClient()))
        .containsExactly(true, false, true);
    PoolConfig central =
        bouncer(
                "* = host=db\nauth = host=db dbname=logins",
                "auth_user = app\nauth_dbname = auth",
                "")
            .pools()
            .get("*");
    assertThat(List.of(central.database(), central.authQuery().followsClient()))
        .containsExactly("logins", false);
  }

  @ParameterizedTest
  @CsvSource({
    "ann,ann,true,false,PASSWORD",
    "ann,bob,true,false,",
    "ann,ann,false,false,",
    "app,shop,true,false,CERTIFICATE",
    "app,shop,true,true,",
    "backup,x,true,true,PASSWORD",
    "backup,x,true,false,",
    "stats,pgbouncer,true,false,PASSWORD",
    "stats,pgbouncer,false,false,",
    "ann,pgbouncer,true,false,"
  })
  void hbaLinesAdmitWhomTheyDid(
      String user,
      String database,
      boolean encrypted,
      boolean replication,
      AccessRule.Proof demanded) {
    Config config =
        bouncer(
                "* = host=db",
                "auth_type = hba\nauth_hba_file = hba.conf\nclient_tls_sslmode = require",
                """
                host sameuser all all md5 # their own
                host all app all cert
                host replication backup all md5
                host pgbouncer stats 127.0.0.1/32 md5
                """)
            .toConfig();
    assertThat(
            AccessRule.demand(
                database.equals("pgbouncer")
                    ? config.consoleAccess()
                    : config.serving(database).access(),
                new AccessRule.Caller(
                    InetAddress.getLoopbackAddress(), user, database, encrypted, replication)))
        .isEqualTo(demanded);
  }

  @Test
  void anAuthFileThatCannotBeReadIsNamedAndLookedForBesideTheIni(@TempDir Path directory)
      throws IOException {
    Path named = Files.createDirectories(directory.resolve("etc/userlist.txt"));
    Path ini =
        Files.writeString(
            directory.resolve("a.ini"),
            "[databases]\nshop = host=h\n[pgbouncer]\nauth_file = " + named);
    assertThat(Importer.fromDisk(ini).notes().get(0).message())
        .contains(named + ", which cannot be read");
    Files.writeString(directory.resolve("userlist.txt"), "\"app\" \"p\"");
    Importer.Result result = Importer.fromDisk(ini);
    assertThat(result.pools().get("shop").users()).hasSize(1);
    assertThat(result.notes()).singleElement().asString().contains("was read in its place");
  }

  @Test
  void pgCatRoutesAsItDid() {
    Importer.Result result =
        Importer.fromUpload(
            List.of(
                new Source(
                    "pgcat.toml",
                    """
                    [general]
                    quic_port = 7433
                    [pools.shop]
                    query_parser_enabled = true
                    query_parser_read_write_splitting = true
                    shard_id_regex = '-- shard=(\\d+)'
                    users.0 = {username = "a", password = "p", min_pool_size = 2, statement_timeout = 50}
                    users.1 = {username = "b", password = "p"}
                    shards.0 = {database = "x", servers = [["h", 5432, "primary"], ["r", 5432, "replica"]]}
                    shards.1 = {database = "y", servers = [["h", 5432, "primary"]]}
                    """)));
    PoolConfig pool = result.pools().get("shop");
    assertThat(result.notes()).singleElement().asString().contains("PGQUIVER_QUIC_PORT=7433");
    assertThat(
            List.of(
                pool.minSize(),
                pool.user("a").minSize(),
                pool.timeouts().queryMs(),
                pool.user("a").timeouts().queryMs()))
        .containsExactly(0, 2, 0L, 50L);
    Routing session = new Routing();
    assertThat(
            Stream.of(
                    "SELECT 1",
                    "BEGIN READ ONLY; SELECT 1",
                    "DELETE FROM t -- shard=1",
                    "DELETE FROM t",
                    "/* shard_id: 0 */ DELETE FROM t")
                .map(
                    sql ->
                        session.destination(
                            pool,
                            pool.mode(),
                            Settings.NONE,
                            null,
                            new Lookahead(
                                List.of(Analyzer.analyze(sql)), true, List.of(), sql.length()),
                            shard -> CATALOG))
                .map(to -> to.shard() + " " + to.role()))
        .containsExactly("0 REPLICA", "0 PRIMARY", "1 PRIMARY", "1 PRIMARY", "1 PRIMARY");
  }

  @Test
  void aRefusalNeverBecomesAWelcome() {
    String settings = "auth_type = hba\nauth_hba_file = hba.conf";
    assertThat(
            bouncer("shop = host=db", settings, "host all \"a,#b\",c all reject# no")
                .pools()
                .get("shop")
                .access())
        .extracting(rule -> rule.action() + " " + rule.users().size() + " " + rule.users().get(0))
        .containsExactly("DENY 2 a,#b");
    assertThatThrownBy(() -> bouncer("shop = host=db", settings, "host all all all rejekt"))
        .hasMessageContaining("hba.conf:1: the method");
  }

  @Test
  void aServersPasswordAdmitsNoClient() {
    Importer.Result result =
        bouncer(
            "shop = host=db user=owner password=p",
            "auth_user = app\n[users]\nowner = pool_size=3",
            "");
    assertThat(result.pools().get("shop").user("owner").mayLogIn()).isFalse();
    assertThat(noted(result)).containsExactly("password");
  }
}
