package dev.pgquiver.admin;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.Page;
import com.microsoft.playwright.Route;
import com.microsoft.playwright.assertions.PlaywrightAssertions;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Served;
import dev.pgquiver.support.UdpRelay;
import dev.pgquiver.support.Visitor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/**
 * A page keeps moving or says that it has stopped, its links lead to what they name, and it can be
 * read everywhere.
 */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class DashboardPagesIT extends InBrowser {
  @Test
  void theOverviewMovesUnderASelectionAndKeepsTheFocus() {
    see("main").containsText("Three steps");
    pool(1, "");
    see(".note.good").containsText("All is well");
    page.dblclick(".tiles dt:text('Clients')", new Page.DblclickOptions().setPosition(10, 10));
    page.focus("tbody th a");
    RawClient waiter = client("waiter");
    client("hog").sql("BEGIN; SELECT 1");
    waiter.send(query("SELECT 1"));
    see(".problems").containsText("hog (1 idle in a transaction)");
    see("tbody th a").isFocused();
    page.dblclick(".tiles dt:text('Clients')", new Page.DblclickOptions().setPosition(10, 10));
    served.api("DELETE", "/sessions?applicationName=hog", "");
    see(".note.good").containsText("All is well");
    assertThat(page.evaluate("getSelection().toString().trim()")).isEqualTo("Clients");
    served.api("DELETE", "/pools/shop", "");
    see("main").containsText("Three steps");
    see("#charts").isHidden();
  }

  @Test
  void aRowKeepsTheFocusAsItMovesUnderThePointer() {
    pool(1, "");
    client("Mango");
    open("/sessions?sort=applicationName");
    String link = "#session-" + sessionOf("Mango") + " th a";
    page.hover(link);
    page.focus(link);
    List.of("apple", "zebra").forEach(this::client);
    see("tbody td:nth-child(2) > span").hasText(new String[] {"apple", "Mango", "zebra"});
    see(link).isFocused();
  }

  @Test
  @org.junit.jupiter.api.Order(Integer.MAX_VALUE)
  void loginsFormsAndIdsOutlastARestartAndAFileTakesCharge() throws IOException {
    pool(1, "");
    served.api("PUT", "/accounts/ann", Map.of("role", "viewer", "password", "a-long-secret"));
    Visitor ann = new Visitor(served).logIn("ann", "a-long-secret");
    Page form = newBrowser();
    form.navigate(served.url("/login"));
    client("before");
    String id = sessionOf("before");
    open("/sessions/" + id);
    served.program.kill();
    Path file =
        Files.writeString(
            rig.directory.resolve("pools.json"),
            Documents.write(Config.EMPTY.withPool("shop", Postgres.pool(rig.database, 4, ""))));
    see("#stale").containsText("stale: they are from");
    String banner = page.textContent("#stale");
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))");
    page.waitForTimeout(1_100);
    see("#stale").hasText(banner);
    served.environment.put("PGQUIVER_CONFIG_FILE", file.toString());
    served.start();
    client("after");
    assertThat(Long.parseLong(sessionOf("after"))).isGreaterThan(Long.parseLong(id));
    see("main").containsText("This session has ended");
    see("#stale").isHidden();
    logIn(form, "admin", Served.ADMIN_PASSWORD);
    PlaywrightAssertions.assertThat(form.locator("h1")).hasText("Overview");
    assertThat(ann.isLoggedIn()).isTrue();
    served.api("PUT", "/accounts/ann", Map.of("password", "another-secret"));
    assertThat(ann.isLoggedIn()).isFalse();
    pagesOfferNoChangeWhile(file);
    press("Log out");
    open("/pools");
    see("h1").hasText("pgquiver");
  }

  private void pagesOfferNoChangeWhile(Path file) throws IOException {
    upload(page, "more = host=127.0.0.11");
    for (String path :
        List.of(page.url().replace(served.url(""), ""), "/pools", "/pools/shop", "/history")) {
      open(path);
      see(".content").containsText("is in charge");
      see("main :is(a, button):text-matches('^(Apply|New pool|Edit|Delete|Resize|Roll back)')")
          .hasCount(0);
    }
    open("/");
    Files.writeString(file, "{\"pools\": {\"shop\": {\"size\": -1}}}");
    see(".problems").containsText("not in force: pools.shop.size");
    assertThat(served.http("GET", "/actuator/health", "").body()).contains("DEGRADED");
  }

  @Test
  void theWaitingWarningLeadsToThoseWhoHoldServers() {
    pool(1, "'mode':'session'");
    RawClient waiter = client("waiter");
    client("idle");
    client("holder").sql("SELECT 1");
    waiter.send(query("SELECT 1"));
    page.click(".problems a");
    see("tbody td:nth-child(2) > span").hasText(new String[] {"holder"});
  }

  @Test
  void endingSessionsKeepsTheFilterAndSparesThoseThatWereNotShown() {
    pool(1, "");
    RawClient older = client("web");
    IntStream.range(0, 10).forEach(n -> client("jobs"));
    open("/sessions?search=jobs&offset=500");
    see("tbody tr").hasCount(10);
    page.click("tbody th a >> nth=0");
    press("End the session");
    press("Confirm");
    see("tbody tr").hasCount(9);
    see("[type=search]").hasValue("jobs");
    page.goBack();
    see("main").containsText("This session has ended");
    see("main button").hasCount(0);
    page.getByText("Back to the list").click();
    press("End 9 sessions");
    client("jobs");
    older.sql("SELECT 'jobs'");
    see("tbody tr").hasCount(11);
    press("Confirm");
    see(".note.good").containsText("Ended 9 sessions");
    assertThat(served.get("/sessions").findValuesAsString("applicationName"))
        .containsExactly("web", "jobs");
  }

  @Test
  void aConnectionShowsItsLossAndItsMovesAndIsOneTabStop() {
    pool(1, "");
    UdpRelay relay = rig.own(new UdpRelay(served.quicPort));
    int edge = edge(relay.port());
    List<RawClient> clients =
        Stream.generate(() -> rig.connect(edge, "application_name", "far")).limit(40).toList();
    open("/sessions/" + sessionOf("far"));
    page.getByText("QUIC connection").click();
    see("main section").hasCount(1);
    see(".inline > :has(:text('Address changes')) dd").hasText("0");
    relay.dropsDown = true;
    clients.get(0).send(query("SELECT repeat('x', 100000)"));
    Attempt.eventually(() -> assertThat(relay.bytesDroppedDown()).isGreaterThan(10_000));
    relay.dropsDown = false;
    clients.get(0).until('Z');
    see(".inline > :has(:text('Loss')) dd")
        .hasText(Pattern.compile("% \\(([5-9]|\\d\\d+) packets\\)"));
    relay.rebind();
    clients.get(0).sql("SELECT 1");
    see(".inline > :has(:text('Address changes')) dd").hasText("1");
    page.getByText("Show all").focus();
    List.of("Tab", "ArrowRight", "ArrowRight").forEach(page.keyboard()::press);
    see(".cell >> nth=2").isFocused();
    clients.get(0).close();
    see(".cell").hasCount(39);
    see(".cell >> nth=1").isFocused();
    see(".cell:not([tabindex='-1'])").hasCount(1);
    open("/connect");
    see("main").containsText("pgquiverFallbackPort=" + served.tcpPort);
  }

  @Test
  void nothingIsCutOffOrScrollsSidewaysOnAnyScreen() {
    String name = "w".repeat(63);
    pool(1, "");
    served.api("PUT", "/pools/" + name, Postgres.pool(rig.database, 1, ""));
    RawClient client = rig.own(Postgres.connect(served.tcpPort, name, "application_name", name));
    client.sql("SELECT pg_advisory_lock(1), '" + "earlier ".repeat(60) + "'");
    client.sql("SELECT 'a statement of sixty characters, more or less' AS end_of_it");
    String session = "/sessions/" + sessionOf(name);
    for (int width : List.of(390, 1280)) {
      page.setViewportSize(width, 800);
      for (String path :
          List.of(
              "/",
              "/pools",
              "/pools/" + name,
              "/pools/" + name + "/edit",
              "/connect?pool=" + name,
              "/usage",
              "/slow",
              "/events",
              "/history",
              "/revisions/1/rollback",
              "/appliances",
              "/team",
              "/settings",
              "/sessions",
              session)) {
        open(path);
        assertThat(page.evaluate("document.documentElement.scrollWidth <= innerWidth"))
            .as(path + " at " + width)
            .isEqualTo(true);
        Object cut =
            page.evaluate(
                "[...document.querySelectorAll(':is(.sessions, .trail) :is(td, code,"
                    + " .state)')].filter(e => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight"
                    + " > e.clientHeight + 1 || e.getBoundingClientRect().right > innerWidth).map(e"
                    + " => e.textContent)");
        assertThat((List<?>) cut).as(path + " at " + width).isEmpty();
      }
    }
  }

  @Test
  void aLoneSampleIsDrawn() {
    pool(1, "");
    page.route(
        "**/live/history*",
        route ->
            route.fulfill(
                new Route.FulfillOptions()
                    .setBody(
                        route.request().url().contains("after=0&")
                            ? "[{\"time\":2},{\"time\":4,\"p99Ms\":900},{\"time\":6}]"
                            : "[]")));
    open("/");
    page.waitForFunction(
        """
        () => {
          const canvas = document.querySelector('[data-chart^=p50Ms] canvas');
          const dots = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
          return dots.some((red, at) => at % 4 === 0 && red > dots[at + 2] + 100);
        }\
        """);
  }
}
