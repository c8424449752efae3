package dev.pgquiver.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.Served;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.net.CookieManager;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Single sign-on against npm's oidc-provider. It insists on PKCE, and gives the groups only as user
 * info, for a scope of that name.
 */
@Tag("drivers")
class SingleSignOnIT {
  private static final String CLIENT = "pgquiver";
  private static final String SECRET = "a secret: with+signs/that=need%encoding";

  @AutoClose static Served served;
  @AutoClose static Program provider;

  private final HttpClient http =
      HttpClient.newBuilder()
          .version(HttpClient.Version.HTTP_1_1)
          .cookieHandler(new CookieManager())
          .followRedirects(HttpClient.Redirect.NORMAL)
          .build();

  @BeforeAll
  static void start(@TempDir Path data) {
    int port = LocalPostgres.freePort(0);
    served = new Served(data);
    served.environment.putAll(
        Map.of(
            "PGQUIVER_OIDC_ISSUER",
            "http://127.0.0.1:" + port,
            "PGQUIVER_OIDC_CLIENT_ID",
            CLIENT,
            "PGQUIVER_OIDC_CLIENT_SECRET",
            SECRET,
            "PGQUIVER_OIDC_SCOPES",
            "openid,email,groups",
            "PGQUIVER_OIDC_OPERATORS",
            "dba",
            "PGQUIVER_OIDC_VIEWERS",
            "staff"));
    served.launch();
    provider =
        new Program(
            Map.of(
                "NODE_PATH",
                Program.path("frontend/node_modules"),
                "PORT",
                "" + port,
                "CLIENT_ID",
                CLIENT,
                "CLIENT_SECRET",
                SECRET,
                "REDIRECT_URI",
                served.url("/login/oauth2/code/oidc")),
            List.of("node", Program.path("src/test/drivers/openid-provider.cjs")));
    provider.awaitOutput("(listening)");
    served.awaitReady();
  }

  private HttpResponse<String> send(HttpRequest.Builder request) {
    return Attempt.get(() -> http.send(request.build(), HttpResponse.BodyHandlers.ofString()));
  }

  private HttpResponse<String> get(String address) {
    return send(HttpRequest.newBuilder(URI.create(address)));
  }

  private HttpResponse<String> submit(HttpResponse<String> page, String form) {
    return send(
        HttpRequest.newBuilder(page.uri())
            .header("Content-Type", "application/x-www-form-urlencoded")
            .POST(HttpRequest.BodyPublishers.ofString(form)));
  }

  private HttpResponse<String> begin() {
    HttpResponse<String> form = get(served.url("/oauth2/authorization/oidc"));
    assertThat(form.uri().getPath()).as(provider.output()).startsWith("/interaction/");
    return form;
  }

  private String signIn(String person) {
    return submit(submit(begin(), "prompt=login&password=any&login=" + person), "prompt=consent")
        .body();
  }

  private boolean isLoggedIn() {
    return get(served.url("/pools")).uri().getPath().equals("/pools");
  }

  private static void awaitEvent(String words) {
    Attempt.eventually(
        () -> assertThat(served.get("/events?action=login").toString()).contains(words));
  }

  @Test
  void theHighestGroupGivesTheRoleAndAVerifiedEmailTheName() {
    assertThat(signIn("sre")).contains("oidc sre@example.com (operator)");
    assertThat(isLoggedIn()).isTrue();
    assertThat(get(served.url("/new-pool")).statusCode()).isEqualTo(403);
    awaitEvent("oidc sre@example.com");
    assertThat(served.program.output()).doesNotContain(SECRET);
  }

  @Test
  void anEmailThatIsNotVerifiedGivesNoName() {
    assertThat(signIn("intern")).contains("oidc intern (viewer)");
  }

  @Test
  void someoneWithoutARoleIsTurnedAway() {
    assertThat(signIn("guest")).contains("gives you no role here");
    assertThat(isLoggedIn()).isFalse();
  }

  @Test
  void aSignInThatIsGivenUpAtTheProviderIsExplained() {
    assertThat(get(begin().uri() + "/abort").body()).contains("Single sign-on did not work");
    assertThat(isLoggedIn()).isFalse();
    awaitEvent("access_denied");
  }
}
