package dev.pgquiver.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.nimbusds.jose.JWSAlgorithm;
import com.nimbusds.jose.JWSHeader;
import com.nimbusds.jose.crypto.RSASSASigner;
import com.nimbusds.jose.jwk.JWKSet;
import com.nimbusds.jose.jwk.RSAKey;
import com.nimbusds.jose.jwk.gen.RSAKeyGenerator;
import com.nimbusds.jwt.JWTClaimsSet;
import com.nimbusds.jwt.SignedJWT;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.pgquiver.core.config.Documents;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.time.Instant;
import java.util.Date;
import java.util.List;
import java.util.Map;
import org.springframework.web.util.UriComponentsBuilder;

/** An OpenID Connect provider on loopback, which signs in whoever it has been told of. */
public final class IdentityProvider implements AutoCloseable {
  public static final String CLIENT = "pgquiver";
  public static final String SECRET = "provider-secret";

  /** Those of the next sign-in. */
  public volatile Map<String, Object> claims = Map.of();

  public volatile boolean down;
  public volatile boolean forges;

  private final HttpServer server =
      Attempt.get(
          () -> HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0));
  private final RSAKey key = newKey();
  private volatile String nonce;

  public IdentityProvider() {
    server.createContext("/", exchange -> Attempt.run(() -> answer(exchange)));
    server.start();
  }

  private static RSAKey newKey() {
    return Attempt.get(() -> new RSAKeyGenerator(2048).keyID("1").generate());
  }

  public String issuer() {
    return "http://127.0.0.1:" + server.getAddress().getPort();
  }

  private void answer(HttpExchange exchange) throws Exception {
    switch (down ? "" : exchange.getRequestURI().getPath()) {
      case "/.well-known/openid-configuration" ->
          reply(
              exchange,
              Map.of(
                  "issuer",
                  issuer(),
                  "authorization_endpoint",
                  issuer() + "/authorize",
                  "token_endpoint",
                  issuer() + "/token",
                  "jwks_uri",
                  issuer() + "/keys",
                  "subject_types_supported",
                  List.of("public")));
      case "/keys" -> reply(exchange, new JWKSet(key).toJSONObject());
      case "/authorize" -> {
        Map<String, String> asked =
            UriComponentsBuilder.fromUri(exchange.getRequestURI())
                .build()
                .getQueryParams()
                .toSingleValueMap();
        nonce = asked.get("nonce");
        exchange
            .getResponseHeaders()
            .add(
                "Location",
                URLDecoder.decode(asked.get("redirect_uri"), UTF_8)
                    + "?code=c&state="
                    + asked.get("state"));
        exchange.sendResponseHeaders(302, -1);
      }
      case "/token" -> {
        assertThat(exchange.getRequestHeaders().getFirst("Authorization"))
            .isEqualTo(Served.basic(CLIENT, SECRET));
        reply(exchange, Map.of("access_token", "a", "token_type", "Bearer", "id_token", idToken()));
      }
      default -> exchange.sendResponseHeaders(503, -1);
    }
    exchange.close();
  }

  private String idToken() throws Exception {
    JWTClaimsSet.Builder all =
        new JWTClaimsSet.Builder()
            .issuer(issuer())
            .audience(CLIENT)
            .subject("1")
            .claim("nonce", nonce)
            .issueTime(new Date())
            .expirationTime(Date.from(Instant.now().plusSeconds(300)));
    claims.forEach(all::claim);
    SignedJWT token =
        new SignedJWT(new JWSHeader.Builder(JWSAlgorithm.RS256).keyID("1").build(), all.build());
    token.sign(new RSASSASigner(forges ? newKey() : key));
    return token.serialize();
  }

  private static void reply(HttpExchange exchange, Map<String, ?> document) throws IOException {
    exchange.getResponseHeaders().add("Content-Type", "application/json");
    exchange.sendResponseHeaders(200, 0);
    exchange.getResponseBody().write(Documents.write(document).getBytes(UTF_8));
  }

  @Override
  public void close() {
    server.stop(0);
  }
}
