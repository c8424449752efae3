package dev.pgquiver.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.pgquiver.appliance.engine.RoundTrips;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Rig;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.nio.file.Files;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.flywaydb.core.Flyway;
import org.hibernate.SessionFactory;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.ds.PGSimpleDataSource;

/** pgjdbc with HikariCP, Hibernate and Flyway: eight connections on a pool of three. */
class JavaClientsIT {
  @AutoClose final Rig rig = new Rig().pool(3, "");

  @Entity(name = "Book")
  public static class Book {
    @Id long id;
    String title;
  }

  private HikariDataSource connections(boolean ownStreams) {
    HikariDataSource source = rig.own(new HikariDataSource());
    source.setJdbcUrl(
        ownStreams
            ? "jdbc:postgresql://localhost:"
                + rig.engine.quicPort()
                + "/shop?socketFactory="
                + QuicSocketFactory.class.getName()
                + "&pgquiverCa="
                + rig.trust().ca()
            : "jdbc:postgresql://127.0.0.1:" + rig.port(Rig.Way.EDGE) + "/shop");
    source.setUsername(Postgres.USER);
    source.setPassword(Postgres.PASSWORD);
    source.setMaximumPoolSize(8);
    return source;
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void flywayMigratesAndHibernateWorks(boolean ownStreams) throws Exception {
    HikariDataSource source = connections(ownStreams);
    Files.writeString(
        rig.directory.resolve("V1__books.sql"),
        "CREATE TABLE library.book (id bigint PRIMARY KEY, title text);");
    Flyway.configure()
        .dataSource(source)
        .schemas("library")
        .locations("filesystem:" + rig.directory)
        .configuration(Map.of("flyway.postgresql.transactional.lock", "false"))
        .load()
        .migrate();
    org.hibernate.cfg.Configuration hibernate =
        new org.hibernate.cfg.Configuration()
            .addAnnotatedClass(Book.class)
            .setProperty("hibernate.default_schema", "library");
    hibernate.getProperties().put("hibernate.connection.datasource", source);
    SessionFactory factory = rig.own(hibernate.buildSessionFactory());
    IntStream.range(0, 8)
        .mapToObj(
            writer ->
                Attempt.inBackground(
                    () -> {
                      for (int n = 0; n < 20; n++) {
                        Book book = new Book();
                        book.id = writer * 100 + n;
                        book.title = "book " + book.id;
                        factory.inTransaction(session -> session.persist(book));
                        assertThat(
                                factory.<String>fromTransaction(
                                    session -> session.find(Book.class, book.id).title))
                            .isEqualTo(book.title);
                      }
                      return true;
                    }))
        .toList()
        .forEach(CompletableFuture::join);
    assertThat(
            rig.direct(
                "SELECT count(*), (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') FROM"
                    + " library.book"))
        .isEqualTo("160|0");
    assertThat(rig.engine.sessions())
        .allMatch(session -> session.transport().equals("quic") && !session.isPinned());
  }

  @Test
  void theSocketFactoryCarriesLargeValuesTimeoutsAndSchemaChanges() throws SQLException {
    try (Connection connection = connections(true).getConnection();
        Statement plain = connection.createStatement()) {
      plain.execute("CREATE TABLE t AS SELECT 1 AS a");
      PreparedStatement echo = connection.prepareStatement("SELECT ?::text, * FROM t");
      echo.setString(1, "x".repeat(3_000_000));
      for (int run = 0; run < 8; run++) {
        if (run == 7) {
          rig.direct("ALTER TABLE t ADD b int");
        }
        ResultSet row = echo.executeQuery();
        row.next();
        assertThat(row.getString(1).length() + row.getMetaData().getColumnCount())
            .isEqualTo(run == 7 ? 3_000_003 : 3_000_002);
      }
      plain.setQueryTimeout(1);
      assertThatThrownBy(() -> plain.execute("SELECT pg_sleep(20)"))
          .hasMessageContaining("canceling statement");
    }
  }

  @Test
  void theSocketFactoryAnswersEarly() throws SQLException {
    try (Connection connection = connections(true).getConnection();
        Statement plain = connection.createStatement()) {
      connection.setAutoCommit(false);
      Attempt.eventually(
          () -> {
            Attempt.run(
                () -> {
                  plain.execute("SELECT count(*) FROM pg_class");
                  connection.commit();
                  connection.isValid(5);
                });
            assertThat(rig.engine.pool("shop").traffic().roundTrips())
                .filteredOn(trips -> trips.saved() > 0)
                .extracting(RoundTrips::kind)
                .contains("ping", "end");
          });
    }
  }

  @Test
  void aSimpleDataSourcePassesTheOptionsAndItsConnectTimeout() throws Exception {
    PGSimpleDataSource source = new PGSimpleDataSource();
    source.setUrl(
        "jdbc:postgresql://localhost:"
            + rig.engine.quicPort()
            + "/shop?user=app&password=app-secret");
    source.setSocketFactory(QuicSocketFactory.class.getName());
    source.setSocketFactoryArg("pgquiverFallbackPort=0; pgquiverCa=" + rig.trust().ca());
    source.getConnection().close();
    source.setPortNumbers(
        new int[] {
          rig.own(new DatagramSocket(0, InetAddress.getLoopbackAddress())).getLocalPort()
        });
    source.setConnectTimeout(1);
    // The socket factory's own patience is 5 s, so the driver's login limit would come first.
    source.setLoginTimeout(4);
    assertThatThrownBy(source::getConnection).hasMessageContaining("cannot be reached");
    source.setSocketFactoryArg("pgquiverCA=x");
    assertThatThrownBy(source::getConnection).rootCause().hasMessageContaining("pgquiverCA");
  }
}
