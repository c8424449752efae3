package dev.pgquiver.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.Browser;
import com.microsoft.playwright.BrowserContext;
import com.microsoft.playwright.BrowserType;
import com.microsoft.playwright.Locator;
import com.microsoft.playwright.Page;
import com.microsoft.playwright.Playwright;
import com.microsoft.playwright.assertions.LocatorAssertions;
import com.microsoft.playwright.assertions.PlaywrightAssertions;
import com.microsoft.playwright.options.AriaRole;
import com.microsoft.playwright.options.FilePayload;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Served;
import dev.pgquiver.transport.tls.ClientTls;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/**
 * One appliance and one Chromium for a class, and a fresh login and pool for each test. {@code
 * CHROMIUM} names the browser.
 */
@org.junit.jupiter.api.Tag("browser")
abstract class InBrowser {
  /** A page is not shown until its scripts have run, but Playwright would type into it sooner. */
  private static final String HIDE_UNTIL_RENDERED =
      """
      const hiding = new CSSStyleSheet();
      hiding.replaceSync("input, select, textarea { visibility: hidden }");
      document.adoptedStyleSheets = [hiding];
      requestAnimationFrame(() => (document.adoptedStyleSheets = []));
      """;

  @AutoClose static Playwright playwright;
  @AutoClose static Served served;
  private static Browser browser;

  @AutoClose final Rig rig = new Rig();
  final List<String> consoleErrors = new CopyOnWriteArrayList<>();
  Page page;

  @BeforeAll
  static void start(@TempDir Path data) {
    served = new Served(data);
    served.environment.put("PGQUIVER_SECRET_FILES", data.resolve("tls/ca.crt").toString());
    served.launch();
    playwright =
        Playwright.create(
            new Playwright.CreateOptions().setEnv(Map.of("PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1")));
    Path chromium =
        Stream.concat(
                Stream.ofNullable(System.getenv("CHROMIUM")),
                Arrays.stream(System.getenv("PATH").split(File.pathSeparator))
                    .map(directory -> directory + "/chromium"))
            .map(Path::of)
            .filter(Files::isExecutable)
            .findFirst()
            .orElseThrow();
    browser =
        playwright.chromium().launch(new BrowserType.LaunchOptions().setExecutablePath(chromium));
    PlaywrightAssertions.setDefaultAssertionTimeout(20_000);
    served.awaitReady();
  }

  @BeforeEach
  void logIn() {
    served.api("PUT", "/config", Config.EMPTY);
    page = newBrowser();
    page.onConsoleMessage(
        message -> {
          if (message.type().equals("error")) {
            consoleErrors.add(message.text());
          }
        });
    page.onPageError(consoleErrors::add);
    open("/");
    logIn(page, "admin", Served.ADMIN_PASSWORD);
    see("h1").hasText("Overview");
  }

  @AfterEach
  void noScriptHasFailed() {
    assertThat(consoleErrors).allMatch(error -> error.startsWith("Failed to load resource"));
  }

  /** With cookies of its own. */
  Page newBrowser() {
    BrowserContext context = rig.own(browser.newContext());
    context.addInitScript(HIDE_UNTIL_RENDERED);
    return context.newPage();
  }

  static void logIn(Page tab, String user, String password) {
    tab.fill("[name=username]", user);
    tab.fill("[name=password]", password);
    button(tab, "Log in").click();
  }

  void open(String path) {
    page.navigate(served.url(path));
  }

  /** Makes or replaces the pool {@code shop}, as someone elsewhere would. */
  void pool(int size, String more) {
    served.api("PUT", "/pools/shop", Postgres.pool(rig.database, size, more));
  }

  RawClient client(String application) {
    return rig.connect(served.tcpPort, "application_name", application);
  }

  String sessionOf(String application) {
    return served.get("/sessions?applicationName=" + application).at("/items/0/id").asString();
  }

  int edge(int quicPort) {
    return rig.newEdge(new ClientTls(served.data.resolve("tls/ca.crt"), null, null), 0, quicPort);
  }

  static Locator button(Page tab, String name) {
    return tab.getByRole(AriaRole.BUTTON, new Page.GetByRoleOptions().setName(name).setExact(true))
        .first();
  }

  void press(String name) {
    button(page, name).click();
  }

  LocatorAssertions see(String selector) {
    return PlaywrightAssertions.assertThat(page.locator(selector));
  }

  /** Previews a pgbouncer.ini with these databases, whose user app is a console admin. */
  void upload(Page tab, String databases) {
    tab.navigate(served.url("/import"));
    String ini =
        "[databases]\n"
            + databases
            + "\n[pgbouncer]\nauth_file = users.txt\nadmin_users = app\nsyslog = 1";
    tab.setInputFiles(
        "[type=file]",
        new FilePayload[] {
          new FilePayload("pgbouncer.ini", "text/plain", ini.getBytes(UTF_8)),
          new FilePayload("users.txt", "text/plain", "\"app\" \"app-secret\"".getBytes(UTF_8))
        });
    button(tab, "Preview").click();
    tab.waitForURL("**/import?preview=*");
  }
}
