package dev.pgquiver.core.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.CharRange;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class YamlTest {
  private static Config read(String yaml) {
    return Documents.readYaml(yaml.getBytes(UTF_8), Config.class);
  }

  @Test
  void aliasesAndMergesAreWrittenOut() {
    assertThat(
            read(
                """
                x-base: &base
                  size: 3
                  mode: session
                  backends: [{name: main, host: db}]
                pools:
                  a:
                    <<: *base
                    users: &users
                      - {name: one, password: &shared 007}
                      - name: two
                        password: *shared
                  b: {mode: statement, <<: [{size: 4}, *base], users: *users}
                """))
        .isEqualTo(
            read(
                """
                pools:
                  a: {size: 3, mode: session, backends: [{name: main, host: db}], users: [{name: one, password: "007"}, {name: two, password: "007"}]}
                  b: {size: 4, mode: statement, backends: [{name: main, host: db}], users: [{name: one, password: "007"}, {name: two, password: "007"}]}
                """));
  }

  @Property(tries = 200, seed = "1")
  void anyPasswordComesThroughAnAlias(
      @ForAll @StringLength(min = 1, max = 120) @CharRange(from = '\t', to = '~') String password) {
    String quoted = Documents.tree(password).toString();
    assertThat(
            read("x-secret: &s " + quoted + "\nconsoleUsers:\n- name: a\n  password: *s")
                .consoleUsers()
                .get(0)
                .password())
        .isEqualTo(password);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          consoleUsers: [{name: a, password: *hunter2}]|without an anchor
          consoleUsers: &hunter2 [*hunter2]|without an anchor
          consoleUsers: [{name: a, password: !hunter2 x}]|has a tag
          pools: {<<: hunter2}|cannot merge
          """)
  void whatWouldBeMisreadIsRefusedWithItsLine(String yaml, String cause) {
    assertThatThrownBy(() -> read("# first\n" + yaml))
        .hasMessageContainingAll("line 2", cause)
        .hasMessageNotContaining("hunter2");
  }

  @Test
  void aliasesCannotMultiplyADocumentWithoutEnd() {
    Function<String, String> chain =
        item ->
            "x-0: &a0 lol\n"
                + IntStream.range(1, 50)
                    .mapToObj(
                        n -> "x-%d: &a%1$d [%s]\n".formatted(n, item.replace("#", "*a" + (n - 1))))
                    .collect(Collectors.joining());
    assertThatThrownBy(() -> read(chain.apply("#, #, #")))
        .hasMessageContaining("MB with its aliases");
    assertThatThrownBy(() -> read(chain.apply("#"))).hasMessageContaining("deeper than 32");
  }

  @Test
  void whatIsValidAndHardlyMeantGetsAWarning() {
    assertThat(
            Warnings.about(
                read(
                    """
                    pools:
                      a:
                        backends: [{name: main, host: DB, sslMode: verify-ca}]
                        users: [{name: app, password: "${HUNTER2}"}]
                    servers: [{host: db, maxConnections: 5}, {host: db, port: 1, maxConnections: 5}]
                    """)))
        .satisfiesExactly(
            first ->
                assertThat(first)
                    .contains("pools.a.users[0].password", "${env:NAME}")
                    .doesNotContain("HUNTER2"),
            second -> assertThat(second).contains("verify-ca"),
            third -> assertThat(third).contains("db:1"));
  }

  @ParameterizedTest
  @CsvSource({
    "/run/secrets/a,true",
    "/run/secrets/../../etc/shadow,false",
    "/run/secrets-too/a,false",
    "a,false"
  })
  void onlyTheAppliancesSettingsSayWhichFilesMayBeNamed(String file, boolean allowed) {
    Config named = read("pools: {a: {users: [{name: app, serverPasswordFile: " + file + "}]}}");
    SecretFiles files = new SecretFiles(List.of(Path.of("/run/secrets")));
    assertThat(catchThrowable(() -> files.check(Config.EMPTY, named)) == null).isEqualTo(allowed);
    files.check(named, named);
  }

  @ParameterizedTest
  @ValueSource(strings = {"~", "null", "Null", "NULL"})
  void aNullIsNoPassword(String spelling) {
    assertThat(
            read("consoleUsers: [{name: a, password: %1$s}, {name: b, password: '%1$s'}]"
                    .formatted(spelling))
                .consoleUsers())
        .extracting(Config.ConsoleUser::password)
        .containsExactly(null, spelling);
  }
}
