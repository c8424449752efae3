package dev.pgquiver.edge;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.Rig;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Other languages' drivers through an edge. Each script runs six clients on a pool of two. */
@org.junit.jupiter.api.Tag("drivers")
class DriversIT {
  @AutoClose final Rig rig = new Rig().pool(2, "");

  private String run(String... command) {
    return new Program(
            Map.of(
                "PGHOST",
                "127.0.0.1",
                "PGPORT",
                "" + rig.port(Rig.Way.EDGE),
                "PGUSER",
                Postgres.USER,
                "PGPASSWORD",
                Postgres.PASSWORD,
                "PGDATABASE",
                "shop",
                "NODE_PATH",
                Program.path("frontend/node_modules")),
            List.of(command))
        .finish(0);
  }

  @ParameterizedTest
  @CsvSource({
    "/usr/bin/python3,with_psycopg.py",
    "/usr/bin/python3,with_asyncpg.py",
    "node,with-pg.cjs",
    "php,with_pdo.php"
  })
  void aDriverKeepsItsSettingsAndStatements(String interpreter, String script) {
    rig.direct("CREATE TABLE entry (client int, n int)");
    run(interpreter, Program.path("src/test/drivers/" + script));
    assertThat(rig.direct("SELECT count(*), count(DISTINCT (client, n)) FROM entry"))
        .isEqualTo("120|120");
  }

  @Test
  void aParallelDumpRestoresAndPgbenchDoesNotHang() {
    String dump = rig.directory.resolve("dump").toString();
    rig.pool(3, "");
    run("pgbench", "-iq");
    assertThat(run("pgbench", "-c12", "-t20", "-Mprepared")).contains("240/240");
    run("pg_dump", "-Fd", "-j2", "-f", dump);
    run("pg_restore", "--clean", "-j3", "-d", "shop", dump);
    assertThat(rig.connect().value("SELECT count(*) FROM pgbench_history")).isEqualTo("240");
  }
}
