package dev.pgquiver.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.Documents;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** An appliance that runs from the packaged jar. */
public final class Served implements AutoCloseable {
  public static final String ADMIN_PASSWORD = "admin-secret-1234";

  public final int tcpPort = LocalPostgres.freePort(0);
  public final int quicPort = LocalPostgres.freePort(0);
  public final int httpPort = LocalPostgres.freePort(0);
  public final Map<String, String> environment = new HashMap<>();
  public final Path data;
  public Program program;
  public String password = ADMIN_PASSWORD;
  private final HttpClient http =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  public Served(Path data) {
    this.data = data;
    environment.putAll(
        Map.of(
            "PGQUIVER_DATA_DIR",
            data.toString(),
            "PGQUIVER_ADMIN_PASSWORD",
            password,
            "PGQUIVER_TCP_PORT",
            "" + tcpPort,
            "PGQUIVER_QUIC_PORT",
            "" + quicPort,
            "SERVER_PORT",
            "" + httpPort,
            "PGQUIVER_HOSTNAMES",
            "localhost,127.0.0.1",
            "PGQUIVER_THREADS",
            "2"));
  }

  public Program launch() {
    program = Program.jar(environment, "serve");
    return program;
  }

  public Served start() {
    launch();
    return awaitReady();
  }

  public Served awaitReady() {
    program.awaitOutput("(is ready)");
    return this;
  }

  public static String basic(String user, String password) {
    return "Basic " + Base64.getEncoder().encodeToString((user + ":" + password).getBytes(UTF_8));
  }

  public String url(String path) {
    return "http://127.0.0.1:" + httpPort + path;
  }

  /** {@code headers} are names and values in turn. An empty Authorization sends none. */
  public <T> HttpResponse<T> send(
      String method,
      String path,
      String body,
      HttpResponse.BodyHandler<T> handler,
      String... headers) {
    Map<String, String> all =
        new HashMap<>(
            Map.of("Content-Type", "application/json", "Authorization", basic("admin", password)));
    for (int i = 0; i < headers.length; i += 2) {
      all.put(headers[i], headers[i + 1]);
    }
    all.values().remove("");
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create(url(path)))
            .method(method, HttpRequest.BodyPublishers.ofString(body));
    all.forEach(request::header);
    return Attempt.get(() -> http.send(request.build(), handler));
  }

  public HttpResponse<String> http(String method, String path, String body, String... headers) {
    return send(method, path, body, HttpResponse.BodyHandlers.ofString(), headers);
  }

  /** A call that must succeed. */
  public JsonNode api(String method, String path, Object body) {
    HttpResponse<String> reply =
        http(method, "/api/v1" + path, body instanceof String text ? text : Documents.write(body));
    assertThat(reply.statusCode()).as(reply.body()).isBetween(200, 299);
    return JsonMapper.shared().readTree(reply.body());
  }

  public JsonNode get(String path) {
    return api("GET", path, "");
  }

  @Override
  public void close() {
    if (program != null) {
      program.close();
    }
  }
}
