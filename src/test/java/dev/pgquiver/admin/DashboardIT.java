package dev.pgquiver.admin;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.BrowserType;
import com.microsoft.playwright.Page;
import com.microsoft.playwright.Playwright;
import com.microsoft.playwright.assertions.LocatorAssertions;
import com.microsoft.playwright.assertions.PlaywrightAssertions;
import com.microsoft.playwright.options.AriaRole;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Ledger;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Served;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * An operator's way through the dashboard, in real Chromium. {@code CHROMIUM} names the browser.
 */
@org.junit.jupiter.api.Tag("browser")
class DashboardIT {
  private static final String HOSTILE = "<img src=x onerror=alert(1)>";

  @AutoClose final Rig rig = new Rig();
  private final List<String> consoleErrors = new CopyOnWriteArrayList<>();
  private Served served;
  private Page page;

  @BeforeEach
  void logIn() {
    served = rig.own(new Served(rig.directory.resolve("data")));
    served.environment.put("PGQUIVER_TLS_DIRECTORY", rig.directory.toString());
    served.launch();
    Playwright playwright =
        rig.own(
            Playwright.create(
                new Playwright.CreateOptions()
                    .setEnv(Map.of("PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1"))));
    Path chromium =
        Stream.concat(
                Stream.ofNullable(System.getenv("CHROMIUM")),
                Arrays.stream(System.getenv("PATH").split(File.pathSeparator))
                    .map(directory -> directory + "/chromium"))
            .map(Path::of)
            .filter(Files::isExecutable)
            .findFirst()
            .orElseThrow();
    page =
        rig.own(
                playwright
                    .chromium()
                    .launch(new BrowserType.LaunchOptions().setExecutablePath(chromium)))
            .newPage();
    page.onConsoleMessage(
        message -> {
          if (message.type().equals("error")) {
            consoleErrors.add(message.text());
          }
        });
    page.onPageError(consoleErrors::add);
    PlaywrightAssertions.setDefaultAssertionTimeout(15_000);
    page.navigate(served.awaitReady().url("/"));
    page.fill("[name=password]", Served.ADMIN_PASSWORD);
    press("Log in");
  }

  private void press(String button) {
    page.getByRole(AriaRole.BUTTON, new Page.GetByRoleOptions().setName(button).setExact(true))
        .first()
        .click();
  }

  private LocatorAssertions see(String selector) {
    return PlaywrightAssertions.assertThat(page.locator(selector));
  }

  @Test
  void anOperatorCreatesWatchesRetargetsAndRollsBack() {
    createPool();
    int edge = rig.newEdge(rig.trust(), 0, served.quicPort);
    watchAndCancel(edge);
    retargetUnderLoad(edge);
    useTheOtherPages();
    assertThat(consoleErrors).isEmpty();
    page.navigate(served.url("/"));
    see(".uplot").hasCount(4);
    served.program.kill();
    see("#stale").containsText("stale");
  }

  private void createPool() {
    page.getByText("Create a pool").last().click();
    page.fill("#name", "shop");
    page.fill(
        "#url",
        "postgres://app:" + Postgres.PASSWORD + "@127.0.0.1:" + Postgres.PORT + "/" + rig.database);
    page.fill("[data-path=size]", "0");
    press("Save");
    see("label:has([data-path=size]) .error").containsText("from 1 to");
    page.fill("[data-path=size]", "3");
    press("Test the backends");
    see("#outcome").containsText("a primary");
    press("Save");
    see("main").containsText("edge --server 127.0.0.1:" + served.quicPort);
  }

  private void watchAndCancel(int edge) {
    page.click("nav >> text=Connections");
    RawClient client =
        rig.connect(edge, "application_name", HOSTILE)
            .send(query("SELECT pg_sleep(60), '</pre><script>alert(1)</script>'"));
    page.click(".cell.active");
    see("pre").containsText("<script>");
    see("main").containsText(HOSTILE);
    see("main").containsText("Round trips");
    press("Cancel the query");
    assertThat(client.until('Z')).contains("E 57014");
    page.click("nav >> text=Sessions");
    page.fill("[name=search]", "no such thing");
    see("#sessions").containsText("No session matches");
    page.fill("[name=search]", "onerror");
    see("#sessions tbody tr").hasCount(1);
    page.hover("#sessions tbody tr");
    see("#held").isVisible();
    client.close();
    page.mouse().move(0, 0);
    see("#sessions").containsText("No session matches");
  }

  private void retargetUnderLoad(int edge) {
    String other = Postgres.newDatabase();
    List.of(rig.database, other)
        .forEach(database -> Postgres.value(Postgres.PORT, database, Ledger.TABLE));
    Ledger ledger = new Ledger(4, edge);
    ledger.awaitProgress();
    page.navigate(served.url("/pools/shop/edit"));
    page.fill("[data-path=database]", other);
    press("Save");
    see("#confirm").containsText("4 connected clients");
    press("Confirm");
    see(".facts").containsText(other);
    ledger.awaitProgress();
    page.click("nav >> text=History");
    see("main > section >> nth=0 >> ins").hasText(other);
    press("Roll back to this");
    press("Confirm");
    see(".note.good").containsText("revision 1 is in force");
    ledger.awaitProgress();
    ledger.stopAndAudit(Postgres.PORT, rig.database, other);
    assertThat(Postgres.value(Postgres.PORT, other, "SELECT count(*) > 50 FROM ledger"))
        .isEqualTo("t");
    assertThat(rig.direct("SELECT max(n) FROM ledger"))
        .isEqualTo("" + Collections.max(ledger.acknowledged));
    assertThat(ledger.failures).isEmpty();
  }

  private void useTheOtherPages() {
    page.navigate(served.url("/pools/shop"));
    press("Pause");
    press("Confirm");
    see("h1").containsText("paused");
    press("Resume");
    page.fill("[name=size]", "5");
    press("Resize");
    see(".note.good").containsText("now 5");
    page.click("nav >> text=Settings");
    page.fill("[name=name]", "scraper");
    press("Make a token");
    see(".command").containsText("pgq_");
    page.click("nav >> text=Import");
    page.setInputFiles(
        "[type=file]",
        new Path[] {
          write(
              "pgbouncer.ini",
              "[databases]\nmore = host=127.0.0.1 port="
                  + Postgres.PORT
                  + " dbname=postgres\n[pgbouncer]\nauth_file = users.txt\nsyslog = 1"),
          write("users.txt", "\"app\" \"app-secret\"")
        });
    press("Preview");
    see("main").containsText("syslog");
    assertThat(page.content()).doesNotContain(Postgres.PASSWORD);
    press("Apply");
    see("tbody tr").hasCount(2);
    page.click("nav >> text=API");
    see(".swagger-ui .opblock >> nth=0").isVisible();
  }

  private Path write(String name, String text) {
    return Attempt.get(() -> Files.writeString(rig.directory.resolve(name), text));
  }
}
