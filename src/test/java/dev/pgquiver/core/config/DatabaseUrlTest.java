package dev.pgquiver.core.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.URLEncoder;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.CharRange;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DatabaseUrlTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          postgres://app:p@ss/word@db:6000/shop|app p@ss/word db:6000 shop prefer
          postgres://app:what?now@db/shop?sslmode=require|app what?now db:5432 shop require
          postgresql://app:a%40b+c@[::1]/shop?application_name=api@prod|app a@b+c [::1]:5432 shop prefer
          postgres://me@corp:x@db|me@corp x db:5432 me@corp prefer
          jdbc:postgresql://db/shop?user=app&password=x:y@z&port=7&ssl=true|app x:y@z db:7 shop require
          postgres://db:5432/shop?user=app&password=a@b/c|app a@b/c db:5432 shop prefer
          postgres://app:k@9z/Q?m=7@db:5433/shop?sslmode=require|app k@9z/Q?m=7 db:5433 shop require
          postgres://app:123?a=b@db/shop|app 123?a=b db:5432 shop prefer
          postgres://app:x@[fe80::1%12]/shop|app x [fe80::1%12]:5432 shop prefer
          postgres://app:x@real.example/my@db|app x real.example:5432 my@db prefer
          postgres://app:x@db/shop?schema=a@other.example&sslmode=prefer&ssl=true|app x db:5432 shop require
          postgres://app@db/shop|app null db:5432 shop prefer
          """)
  void eachPartLandsInItsField(String text, String parts) {
    DatabaseUrl url = DatabaseUrl.parse("url", text);
    assertThat(
            String.join(
                " ",
                url.user().name(),
                url.user().password(),
                url.backends().get(0).address(),
                url.database(),
                Spelling.of(url.backends().get(0).sslMode())))
        .isEqualTo(parts);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "\"%s\"",
        " '%s'\n",
        "DATABASE_URL=%s",
        "export DATABASE_URL=\"%s\";",
        "DATABASE_URL: %s",
        "spring.datasource.url = jdbc:%s",
        "psql '%s'"
      })
  void quotesAndAVariablesNameAreLeftOut(String form) {
    String text = form.formatted("postgres://app:it's=@db/shop");
    DatabaseUrl url = DatabaseUrl.parse("url", text);
    assertThat(url.database()).isEqualTo("shop");
    assertThat(text.substring(url.passwordAt().get(0), url.passwordAt().get(1))).isEqualTo("it's=");
  }

  @Test
  void libpqsParametersAreReadOrNamed() {
    DatabaseUrl url =
        DatabaseUrl.parse(
            "url",
            "postgres://app:x@a:1,[::1]/shop?sslmode=require&sslrootcert=/ca@1.pem&options=-c%20a.b%3Dc"
                + "&channel_binding=require&sslcert=c&sslkey=k&connect_timeout=7&target_session_attrs=standby&application_name=api@prod&keepalives=1");
    PoolConfig pool = url.toPool("PEM");
    assertThat(pool.backends())
        .map(each -> each.address() + " " + each.role())
        .containsExactly("a:1 AUTO", "[::1]:5432 AUTO");
    assertThat(pool.backends().get(1))
        .extracting("sslRootCert", "options", "channelBinding", "sslCertFile", "sslKeyFile")
        .containsExactly("PEM", "-c a.b=c", BackendConfig.ChannelBinding.REQUIRE, "c", "k");
    assertThat(List.of(url.rootCertFile(), pool.timeouts().connectMs(), pool.serverRole()))
        .containsExactly("/ca@1.pem", 7_000L, PoolConfig.ServerRole.REPLICA);
    assertThat(url.ignored()).containsExactly("application_name", "keepalives");
    assertThat(
            DatabaseUrl.parse("url", "postgres://app:x@db/shop?sslrootcert=ca&sslcert=c").ignored())
        .containsExactly("sslcert", "sslrootcert");
    assertThat(
            DatabaseUrl.parse(
                    "url", "postgresql:///shop?host=a,b&port=7&user=app&sslrootcert=system")
                .backends())
        .map(each -> each.address() + " " + each.sslMode())
        .containsExactly("a:7 VERIFY_FULL", "b:7 VERIFY_FULL");
  }

  @Property(tries = 300, seed = "1")
  void anyPasswordComesThroughWhenItIsEncoded(
      @ForAll @StringLength(min = 1, max = 30) @CharRange(from = ' ', to = '\u00ff')
          String password) {
    String encoded = URLEncoder.encode(password, UTF_8).replace("+", "%20");
    String text = " postgres://app:" + encoded + "@db/shop\n";
    DatabaseUrl url = DatabaseUrl.parse("url", text);
    assertThat(url.user().password()).isEqualTo(password);
    assertThat(text.substring(url.passwordAt().get(0), url.passwordAt().get(1))).isEqualTo(encoded);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mysql://app:hunter2@db/shop",
        "postgres://app:hunter2@/shop",
        "postgres://app:hunter2%@db",
        "postgres://app:hunter2@db?sslmode=required",
        "postgres://app:hunter2@db?port=x",
        "postgres://app:hunter2@a,b?port=1,2,3",
        "postgres://app:hunter2@%2Ftmp/shop",
        "postgres://app:hunter2@db?sslrootcert=system&sslmode=require"
      })
  void aRefusalDoesNotQuoteIt(String text) {
    assertThatThrownBy(() -> DatabaseUrl.parse("url", text))
        .isInstanceOf(InvalidConfig.class)
        .hasMessageNotContaining("hunter2");
  }
}
