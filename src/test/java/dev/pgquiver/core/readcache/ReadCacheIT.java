package dev.pgquiver.core.readcache;

import static dev.pgquiver.support.Messages.FLUSH;
import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.Rule;
import dev.pgquiver.core.sql.StatementKey;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** An edge's cache, in front of a real publication. */
class ReadCacheIT {
  private static final String PRICE = "SELECT price FROM product WHERE id = 1";

  @AutoClose final Rig rig = new Rig();
  private final String web = rig.role("web", "");
  private RawClient client;

  @BeforeEach
  void publish() {
    rig.direct(
        """
        CREATE TABLE product (id int PRIMARY KEY, price int, tenant text);
        INSERT INTO product VALUES (1, 0, 'a'), (2, 20, 'b');
        CREATE TABLE basket AS SELECT 0 AS n;
        GRANT SELECT ON product TO PUBLIC;
        CREATE PUBLICATION cached FOR TABLE product
        """);
    rig.pool(
        4,
        ("'cache':{'publication':'cached','user':'app','maxStaleMs':1000},"
                + "'users':[{'name':'app','password':'app-secret'},{'name':'%s','password':'p'}]")
            .formatted(web));
    client = rig.connect(rig.port(Rig.Way.EDGE));
  }

  private long hits() {
    return rig.edge.readCache().hits.sum();
  }

  /** Repeats a request until it is a hit, and returns what it then gets. */
  private <T> T cached(Supplier<T> request) {
    AtomicReference<T> seen = new AtomicReference<>();
    Attempt.eventually(
        () -> {
          long before = hits();
          seen.set(request.get());
          assertThat(hits()).isGreaterThan(before);
        });
    return seen.get();
  }

  private String cached(RawClient reader, String statement) {
    return cached(() -> reader.value(statement));
  }

  private void awaitFault(String words) {
    Attempt.eventually(
        () ->
            assertThat(rig.engine.pool("shop").cache().faults())
                .anyMatch(each -> each.contains(words)));
  }

  @Test
  void aHitIsWhatTheServerWouldSayInBothProtocols() {
    client.sql(
        "CREATE VIEW dear AS SELECT price FROM product, generate_series(1, 2) WHERE price > 10");
    RawClient direct = rig.own(Postgres.connect(Postgres.PORT, rig.database));
    List<Function<RawClient, List<String>>> requests =
        List.of(
            each -> each.sql(PRICE),
            each -> each.sql("TABLE dear"),
            each ->
                each.ask(
                    parse("", "SELECT * FROM product WHERE id = $1"), bindAndRun("", "1"), SYNC),
            each ->
                each.ask(
                    parse("", "SELECT * FROM product WHERE id = $1"), bindAndRun("", "2"), SYNC),
            each ->
                Stream.of("BEGIN", PRICE, "COMMIT")
                    .flatMap(sql -> each.sql(sql).stream())
                    .toList());
    for (Function<RawClient, List<String>> request : requests) {
      assertThat(cached(() -> request.apply(client))).isEqualTo(request.apply(direct));
    }
  }

  @Test
  void aLongReadHitsAfterManyShortRequests() {
    String read = PRICE + " /* " + "x".repeat(3_000) + " */";
    cached(
        () -> {
          IntStream.range(0, 100).forEach(each -> client.sql("TABLE basket"));
          return client.sql(read);
        });
  }

  @Test
  void anEdgesClientsReadItsWritesAndOnlyOnceCommitted() {
    RawClient neighbour = rig.connect(rig.port(Rig.Way.EDGE));
    for (int price = 1; price <= 4; price++) {
      client.sql("SET synchronous_commit = " + (price % 2 == 0));
      cached(neighbour, PRICE);
      client.sql("BEGIN");
      client.sql("UPDATE product SET price = " + price + " WHERE id = 1");
      assertThat(client.value(PRICE)).isEqualTo("" + price);
      assertThat(neighbour.value(PRICE)).isEqualTo("" + (price - 1));
      client.sql("COMMIT");
      assertThat(neighbour.value(PRICE)).isEqualTo("" + price);
    }
  }

  @Test
  void aWriteElsewhereShowsEvenIfTheFeedIsLost() {
    cached(client, PRICE);
    rig.direct("UPDATE product SET price = 1 WHERE id = 1");
    Attempt.eventually(() -> assertThat(cached(client, PRICE)).isEqualTo("1"));
    rig.direct(
        "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots"
            + " WHERE database = current_database(); TRUNCATE product");
    Attempt.eventually(() -> assertThat(client.value(PRICE)).isEmpty());
    assertThat(cached(client, "SELECT count(*) FROM product")).isEqualTo("0");
  }

  @Test
  void tenantsKeepTheirOwnRowsAndARevokedPrivilegeCounts() {
    rig.direct(
        "ALTER TABLE product ENABLE ROW LEVEL SECURITY;"
            + " CREATE POLICY own ON product USING (tenant = current_setting('app.tenant'))");
    RawClient reader = rig.logIn(Rig.Way.EDGE, web, "p");
    String read = "SELECT string_agg(tenant, '' ORDER BY id) FROM product";
    assertThat(cached(client, read)).isEqualTo("ab");
    for (String tenant : List.of("a", "b", "a")) {
      reader.sql("SET app.tenant = '" + tenant + "'");
      assertThat(cached(reader, read)).isEqualTo(tenant);
    }
    rig.direct("REVOKE SELECT ON product FROM PUBLIC");
    Attempt.eventually(() -> assertThat(reader.value(read)).isEqualTo("E 42501"));
  }

  @Test
  void whatCanChangeUnreportedAlwaysCrosses() {
    rig.direct(
        """
        CREATE VIEW filled AS SELECT n FROM product, basket;
        CREATE TYPE moment AS (at timestamptz);
        CREATE FUNCTION converted(t text) RETURNS timestamptz STABLE LANGUAGE plpgsql AS 'BEGIN RETURN t; END';
        UPDATE product SET tenant = 'now'
        """);
    cached(client, PRICE);
    long before = hits();
    for (String statement :
        List.of(
            "TABLE filled",
            "SELECT ROW(tenant)::moment FROM product",
            "SELECT converted(tenant) FROM product",
            "SELECT now() FROM product",
            PRICE + " FOR SHARE",
            PRICE + " /* no-cache */")) {
      IntStream.range(0, 5).forEach(each -> client.sql(statement));
    }
    client.sql("BEGIN ISOLATION LEVEL REPEATABLE READ");
    assertThat(List.of(client.value(PRICE), client.value(PRICE))).containsOnly("0");
    assertThat(hits()).isEqualTo(before);
  }

  @Test
  void aPublicationThatLeavesWritesOutIsNamedAndNotUsed() {
    cached(client, PRICE);
    client.sql("ALTER PUBLICATION cached SET (publish = 'insert')");
    awaitFault("does not publish");
    for (int price = 1; price <= 3; price++) {
      rig.direct("UPDATE product SET price = " + price);
      assertThat(List.of(client.value(PRICE), client.value(PRICE))).containsOnly("" + price);
    }
    rig.direct("DROP PUBLICATION cached");
    awaitFault("CREATE PUBLICATION");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void ddlCountsAsSoonAsAClientIsToldOfItsCommit(boolean inTrigger) {
    client.sql(
        """
        CREATE VIEW shown AS SELECT 0 AS n FROM product LIMIT 1;
        CREATE FUNCTION redefine() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
          EXECUTE format('CREATE OR REPLACE VIEW shown AS SELECT %s AS n FROM product LIMIT 1', NEW.n);
          RETURN NEW; END$$;
        CREATE TRIGGER redefine AFTER INSERT ON basket FOR EACH ROW EXECUTE FUNCTION redefine()
        """);
    RawClient migrator = rig.connect(rig.port(Rig.Way.EDGE));
    for (int n = 1; n <= 4; n++) {
      cached(client, "TABLE shown");
      if (inTrigger) {
        migrator.sql("INSERT INTO basket VALUES (" + n + ")");
      } else {
        migrator.sql("BEGIN");
        migrator.sql("CREATE OR REPLACE VIEW shown AS SELECT " + n + " AS n FROM product LIMIT 1");
        migrator.send(parse("", "COMMIT"), bindAndRun(""), FLUSH).until('C');
      }
      assertThat(client.value("TABLE shown")).isEqualTo("" + n);
      migrator.ask(SYNC);
    }
  }

  @Test
  void aPartitionsWriteCountsForItsParent() {
    client.sql(
        """
        CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF sale FOR VALUES FROM (0) TO (10);
        ALTER PUBLICATION cached ADD TABLE sale
        """);
    String count = "SELECT count(*) FROM sale";
    assertThat(cached(client, count)).isEqualTo("0");
    client.sql("INSERT INTO early VALUES (1)");
    assertThat(client.value(count)).isEqualTo("1");
    cached(client, count);
    client.sql("ALTER TABLE sale DETACH PARTITION early");
    assertThat(client.value(count)).isEqualTo("0");
  }

  @Test
  void anOperatorEmptiesItAndTheSlotGoesWithTheSetting() {
    cached(client, PRICE);
    rig.engine.emptyCache("shop");
    Attempt.eventually(() -> assertThat(rig.edge.readCache().bytes()).isZero());
    rig.pool(4, "");
    Attempt.eventually(
        () ->
            assertThat(
                    rig.direct(
                        "SELECT count(*) FROM pg_replication_slots WHERE database ="
                            + " current_database()"))
                .isEqualTo("0"));
  }

  @Test
  void pgjdbcHitsInsideItsTransactions() throws SQLException {
    String url = "jdbc:postgresql://127.0.0.1:" + rig.port(Rig.Way.EDGE) + "/shop";
    try (Connection connection =
            DriverManager.getConnection(url, Postgres.USER, Postgres.PASSWORD);
        PreparedStatement read =
            connection.prepareStatement("SELECT price FROM product WHERE id = ?")) {
      connection.setAutoCommit(false);
      // From the fifth run on, the statement has a name.
      for (int run = 0; run < 12; run++) {
        read.setInt(1, 1 + run % 2);
        assertThat(cached(() -> Attempt.get(() -> priceIn(connection, read))))
            .isEqualTo(run % 2 * 20);
      }
    }
  }

  private static int priceIn(Connection connection, PreparedStatement read) throws SQLException {
    try (ResultSet rows = read.executeQuery()) {
      rows.next();
      int price = rows.getInt(1);
      connection.commit();
      return price;
    }
  }

  private void deny(String statement, String application) {
    rig.engine
        .rules()
        .put(
            "shop",
            "stop",
            new Rule(statement, application, null, Rule.Action.DENY, null, null, null));
    rig.engine.rules().awaitEffect();
  }

  @Test
  void aRuleHoldsForCachedReadsAndLeavesTheOthersTheirHits() {
    RawClient report = rig.connect(rig.port(Rig.Way.EDGE), "application_name", "reports");
    cached(report, PRICE);
    deny(StatementKey.of(PRICE), null);
    assertThat(List.of(report.value(PRICE), client.value(PRICE))).containsOnly("E 42501");

    deny(null, "reports");
    RawClient web = rig.connect(rig.port(Rig.Way.EDGE), "application_name", "web");
    cached(web, PRICE);
    assertThat(report.value(PRICE)).isEqualTo("E 42501");
    assertThat(rig.connect(rig.port(Rig.Way.EDGE), "application_name", "reports").value(PRICE))
        .isEqualTo("E 42501");

    rig.engine.rules().lift("shop", "stop");
    cached(report, PRICE);
    deny(null, "reports");
    cached(web, PRICE);
    assertThat(report.value(PRICE)).isEqualTo("E 42501");
  }
}
