package dev.pgquiver.core.session;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A pool of one whose only login is no superuser. */
class UnprivilegedIT {
  @AutoClose final Rig rig = new Rig();
  private final String user = "plain_" + rig.database;
  private RawClient client;
  private RawClient other;

  @BeforeEach
  void logIn() {
    assertThat(rig.direct("CREATE ROLE " + user + " LOGIN PASSWORD 'secret'")).isEmpty();
    assertThat(
            rig.direct(
                "CREATE FUNCTION mark() RETURNS text LANGUAGE sql AS $$SELECT"
                    + " set_config('app.tenant', 'acme', false)$$; CREATE VIEW front AS SELECT"
                    + " mark(); GRANT SELECT ON front TO PUBLIC"))
        .isEmpty();
    rig.pool(1, "'users':[{'name':'" + user + "','password':'secret'}]");
    client = rig.logIn(Rig.Way.TCP, user, "secret");
    other = rig.logIn(Rig.Way.TCP, user, "secret");
  }

  @Test
  void theCatalogIsRead() {
    client.sql("TABLE front");

    assertThat(
            rig.pool()
                .backends
                .watcher(0)
                .catalog()
                .effectsOf(Analyzer.analyze("TABLE front"))
                .settings())
        .containsExactly("app.tenant");
    assertThat(other.value("SELECT current_setting('app.tenant', true)")).isEmpty();
    assertThat(client.value("SHOW app.tenant")).isEqualTo("acme");
  }

  @Test
  void aRefusedSettingIsNotCarried() {
    client.sql("DO $$BEGIN END$$");
    assertThat(
            client.value(
                "DO $$BEGIN SET plpgsql.variable_conflict = use_column; EXCEPTION WHEN"
                    + " insufficient_privilege THEN END$$"))
        .isEmpty();

    assertThat(other.value("SET work_mem = '9MB'; SELECT 1")).isEqualTo("1");
    assertThat(client.value("SELECT 1")).isEqualTo("1");
  }

  @Test
  void aSettingThatNeedsAnAssumedRoleIsCarried() {
    rig.direct("CREATE ROLE %1$s_admin SUPERUSER ROLE %1$s".formatted(user));
    client.sql("SET ROLE " + user + "_admin");
    client.sql("SET session_replication_role = replica");

    assertThat(other.value("SHOW session_replication_role")).isEqualTo("origin");
    assertThat(client.value("SHOW session_replication_role")).isEqualTo("replica");
  }
}
