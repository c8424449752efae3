package dev.pgquiver.support;

import java.io.InputStream;
import java.net.CookieManager;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.regex.Pattern;

/** Uses the dashboard with cookies and forms, but no browser. */
public final class Visitor {
  private static final Pattern CSRF = Pattern.compile("name=\"_csrf\" value=\"([^\"]+)");

  private final Served served;
  private final HttpClient http;

  public Visitor(Served served) {
    this(
        served,
        HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .cookieHandler(new CookieManager())
            .followRedirects(HttpClient.Redirect.NORMAL)
            .build());
  }

  private Visitor(Served served, HttpClient http) {
    this.served = served;
    this.http = http;
  }

  /** With the same cookies, as behind a load balancer. */
  public Visitor at(Served other) {
    return new Visitor(other, http);
  }

  public Visitor logIn(String user, String password) {
    post("/login", "username=" + user + "&password=" + password);
    return this;
  }

  public HttpResponse<String> get(String path) {
    return send(request(path), HttpResponse.BodyHandlers.ofString());
  }

  /** Without waiting for a body, which may be a stream. */
  public int status(String path) {
    HttpResponse<InputStream> reply =
        send(request(path), HttpResponse.BodyHandlers.ofInputStream());
    Attempt.run(reply.body()::close);
    return reply.statusCode();
  }

  public HttpResponse<String> post(String path, String form) {
    String token = CSRF.matcher(get("/login").body()).results().findFirst().orElseThrow().group(1);
    return send(
        request(path)
            .header("Content-Type", "application/x-www-form-urlencoded")
            .header("X-CSRF-TOKEN", token)
            .POST(HttpRequest.BodyPublishers.ofString(form)),
        HttpResponse.BodyHandlers.ofString());
  }

  public boolean isLoggedIn() {
    return get("/pools").uri().getPath().equals("/pools");
  }

  private HttpRequest.Builder request(String path) {
    return HttpRequest.newBuilder(URI.create(served.url(path)));
  }

  private <T> HttpResponse<T> send(
      HttpRequest.Builder request, HttpResponse.BodyHandler<T> handler) {
    return Attempt.get(() -> http.send(request.build(), handler));
  }
}
