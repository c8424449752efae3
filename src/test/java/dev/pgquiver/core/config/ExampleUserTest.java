package dev.pgquiver.core.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ExampleUserTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          password: x||first
          password: x, disabled: true||second
          password: x, login: false||second
          serverPasswordFile: f||second
          size: 1|authQuery: {user: second}|first
          password: x|cache: {publication: p, user: first}|second
          password: x|access: [{action: deny, users: [first]}, {}]|second
          password: x|access: [{action: deny, addresses: [10.0.0.0/8]}, {}]|first
          password: x|access: [{users: [second]}]|second
          password: x|access: [{users: [first], replication: true}, {users: [second]}]|second
          password: x|access: [{users: [first], authentication: certificate}, {}]|second
          password: x|access: [{action: deny}]|nobody
          """)
  void itIsOneWhoCanLogIn(String first, String more, String chosen) {
    String pool =
        "users: [{name: first, %s}, {name: second, password: x}]\n%s"
            .formatted(first, more == null ? "" : more);
    assertThat(
            ExampleUser.of(Documents.readYaml(pool.getBytes(UTF_8), PoolConfig.class))
                .orElse("nobody"))
        .isEqualTo(chosen);
  }
}
