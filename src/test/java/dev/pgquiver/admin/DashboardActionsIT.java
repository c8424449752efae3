package dev.pgquiver.admin;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.Page;
import com.microsoft.playwright.Route;
import com.microsoft.playwright.assertions.LocatorAssertions;
import com.microsoft.playwright.assertions.PlaywrightAssertions;
import com.microsoft.playwright.options.WaitUntilState;
import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.config.UserConfig;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Served;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

/**
 * An action applies what the operator saw, once; a form changes no input silently; a message
 * reports what happened.
 */
class DashboardActionsIT extends InBrowser {
  private static final String GONE = Postgres.backend("gone", LocalPostgres.freePort(0), "replica");
  private static final String MAIN = Postgres.backend("main", Postgres.PORT, "primary");

  private JsonNode shop() {
    return served.get("/pools/shop");
  }

  private void save() {
    press("Save");
    page.waitForURL("**/pools/shop");
  }

  private LocatorAssertions mistakeAt(String control) {
    return see("label:has(" + control + ") .error");
  }

  private void paste(String url) {
    page.fill("#url", url);
    page.press("#url", "Enter");
  }

  @Test
  void backDoesNotRevertAChangeThatWasMadeElsewhere() {
    pool(3, "");
    open("/pools/shop/edit");
    page.selectOption("[data-path=mode] >> nth=0", "statement");
    save();
    pool(3, "'mode':'session','access':[{'action':'deny'}]");
    page.goBack();
    see("[data-path=mode] >> nth=0").hasValue("session");
    page.fill("[data-path=size] >> nth=0", "5");
    save();
    assertThat(shop().toString()).contains("\"size\":5", "session", "deny");
  }

  @Test
  void resizingAndAConfirmedActionMeetAChangeWithAConflict() {
    pool(3, "");
    open("/pools/shop");
    pool(7, "");
    see("main").containsText("Up to 7 server connections");
    page.fill("[name=size]", "5");
    press("Resize");
    see("[role=alert]:visible").containsText("someone else has changed this");
    press("Delete");
    pool(8, "");
    see("main").containsText("Up to 8 server connections");
    press("Confirm");
    see("[name=size]").hasValue("8");
    assertThat(shop().get("size").asInt()).isEqualTo(8);
  }

  @Test
  void eachTabAppliesItsOwnPreviewOnce() {
    upload(page, "first = host=127.0.0.11");
    see("main")
        .containsText(Pattern.compile("127.0.0.11:5432.*app.*new.*an admin", Pattern.DOTALL));
    Page second = page.context().newPage();
    upload(second, "shop = host=127.0.0.12");
    pool(3, "");
    button(page, "Apply").dblclick();
    see(".note.good").containsText("in force");
    button(second, "Apply").click();
    PlaywrightAssertions.assertThat(second.locator(".content"))
        .containsText(
            Pattern.compile("someone else has changed.*replaces the present pool", Pattern.DOTALL));
    assertThat(served.get("/config").toString())
        .contains("127.0.0.11")
        .doesNotContain("127.0.0.12");
    upload(page, "shop = host=127.0.0.12 pool_size=99999");
    see("main").containsText("cannot be applied");
    assertThat(button(page, "Apply").count()).isZero();
    press("Discard");
    see(".note.good").containsText("discarded");
  }

  @Test
  void aSecondPressMakesNoSecondToken() {
    open("/team");
    page.fill("#tokens [name=name]", "once");
    page.evaluate(
        "async () => { const press = () => document.querySelector('#tokens > form button').click();"
            + " press(); await new Promise(go => setTimeout(go, 1)); press(); }");
    see(".command").containsText("pgq_");
    assertThat(served.get("/tokens").get("total").asInt()).isOne();
  }

  @Test
  void aFormOutlastsItsLoginAndAsksAboutClientsThatCameSince() {
    pool(3, "");
    open("/pools/shop/edit");
    page.fill("[data-path=host]", "localhost");
    page.context().clearCookies();
    see("#stale").containsText("login has ended");
    Page second = page.context().newPage();
    second.navigate(served.url("/login"));
    logIn(second, "admin", Served.ADMIN_PASSWORD);
    see("#stale").isHidden();
    client("late");
    press("Save");
    see("#confirm").containsText("1 connected client.");
    press("Confirm");
    see("tbody").containsText("localhost");
  }

  @Test
  void aPastedUrlAddsToThePoolAndKeepsAllItsParts() {
    pool(3, "");
    open("/pools/shop/edit");
    press("Add a backend");
    paste("postgres://h/db?sslmode=required");
    mistakeAt("#url").containsText("unknown sslmode");
    paste(
        "postgres://127.0.0.17/other?user=ann&password=p@ss/w%20rd&port=6000&ssl=true&keepalives=1");
    see("#pasted").containsText("left out: keepalives");
    see("[data-path=password] >> nth=1").hasValue("p@ss/w rd");
    save();
    assertThat(shop().findValuesAsString("name")).containsExactly("main", "server2", "app", "ann");
    assertThat(shop().at("/backends/1").toString())
        .contains("127.0.0.17", "6000", "replica", "\"other\"", "\"require\"");
  }

  @Test
  void aFormTakesNoInputThatItsScriptWouldOverwrite() {
    pool(3, "");
    List<Route> held = new ArrayList<>();
    page.route("**/assets/pool-form.js", held::add);
    page.navigate(
        served.url("/pools/shop/edit"),
        new Page.NavigateOptions().setWaitUntil(WaitUntilState.COMMIT));
    see("#preview").isAttached();
    see("h1").isVisible();
    page.waitForCondition(() -> !held.isEmpty());
    assertThat(page.locator("input:visible").count()).isZero();
    held.get(0).resume();
    see("[data-path=size]:visible").hasValue("3");
  }

  @Test
  void whatIsNoValueIsRefusedAtItsField() {
    pool(3, "");
    open("/new-pool");
    paste("postgres://app:x@127.0.0.1/db");
    see("#pasted").containsText("app is added");
    page.fill("#name", "shop ");
    press("Save");
    mistakeAt("#name").containsText("space");
    page.getByText("Limits and timeouts").click();
    page.fill("[data-path=size] >> nth=0", "");
    page.fill("[data-path='timeouts.waitMs']:visible", "5 sec");
    page.fill("[data-path=password]", "mistyped");
    press("Save");
    mistakeAt("[data-path=size]").containsText("must be filled in");
    mistakeAt("[data-path='timeouts.waitMs']:visible").containsText("whole number");
    mistakeAt("[data-again]").containsText("differs");
    assertThat(served.get("/pools").get("total").asInt()).isOne();
  }

  @Test
  void everyFieldHasAControlAndComesBackUnchanged() throws IOException {
    String certificate =
        Files.readString(served.data.resolve("tls/ca.crt")).replace("\n", "\\r\\n");
    pool(
        3,
        ("'backends':[{'name':'main','host':'127.0.0.1','port':1,'database':'d','sslRootCert':'%s'}],'mirrors':[%s],'serverUser':'app','connectQuery':'SELECT"
             + " 1','authQuery':{'user':'app'},'sharding':{'defaultShard':0},'access':[{'users':['a,b']},{'action':'deny','addresses':['10.0.0.0/8','::1'],'replication':false,'sameUser':true}],"
             + "'users':[{'name':'app','password':'x','size':6,'maxClients':9,'maxServerConnections':8,'mode':'session','serverUser':'app','login':true,'previousPassword':'y','minSize':0,'disabled':true,'timeouts':{'queryMs':5}}]")
            .formatted(certificate, GONE));
    JsonNode before = shop();
    open("/pools/shop/edit");
    assertThat(page.locator("[data-path=replication]").last().inputValue()).isEqualTo("false");
    for (Class<?> type :
        List.of(
            PoolConfig.class,
            BackendConfig.class,
            UserConfig.class,
            AccessRule.class,
            Timeouts.class,
            UserConfig.OwnTimeouts.class,
            PoolConfig.Log.class,
            PoolConfig.AuthQuery.class,
            PoolConfig.Sharding.class)) {
      assertThat(type.getRecordComponents())
          .allSatisfy(
              field ->
                  assertThat(
                          page.locator(
                                  "[data-path='%1$s'], [data-path^='%1$s.'], [data-path$='.%1$s'], [data-list=%1$s]"
                                      .formatted(field.getName()))
                              .count())
                      .as(field.getName())
                      .isPositive());
    }
    page.click("[data-up] >> nth=1");
    page.click("[data-up] >> nth=1");
    save();
    assertThat(shop()).isEqualTo(before);
    page.fill("[name=size]", "2");
    press("Resize");
    see(".note.warn").containsText("app has 6");
    see("#pool").containsText("A previous password still admits app");
    open("/pools/shop/edit");
    page.click("text=Its other passwords");
    page.check("[data-forget=previousPassword]");
    save();
    assertThat(served.get("/pools/shop/status").get("usersWithPreviousPassword")).isEmpty();
  }

  @Test
  void aCancelSaysWhatBecameOfTheQuery() {
    pool(1, "");
    RawClient runner = client("runner");
    RawClient waiter = client("waiter");
    open("/sessions/" + sessionOf("runner"));
    press("Cancel the query");
    see(".note.warn").containsText("No query was running");
    // PostgreSQL signals the process and then its group, so one cancel can strike twice.
    String sleepOn = "EXCEPTION WHEN query_canceled THEN PERFORM pg_sleep(60); END";
    runner.send(query("DO $$BEGIN BEGIN PERFORM pg_sleep(60); " + sleepOn + "; " + sleepOn + "$$"));
    // A cancel that came before the sleep would find no handler yet.
    Postgres.awaitSleeper(Postgres.PORT, rig.database);
    page.reload();
    press("Cancel the query");
    see(".note.warn").containsText("still runs");
    waiter.send(query("SELECT 'waited'"));
    open("/sessions/" + sessionOf("waiter"));
    see("h2 .state").hasText("waiting");
    press("Cancel the query");
    see(".note.good").containsText("has stopped");
    see(".trail").containsText(Pattern.compile("waited.*cancelled \\(57014\\)", Pattern.DOTALL));
    served.api("DELETE", "/sessions?pool=shop", "");
  }

  @Test
  void aBackendThatIsDownIsNeverCalledWell() {
    pool(10, "'backends':[" + MAIN + "," + GONE + "]");
    client("one").sql("BEGIN; SELECT 1");
    open("/pools/shop");
    see(".tiles").containsText("1 of 10");
    see("tbody").containsText("down");
    press("Make primary");
    see("#confirm").containsText("it is down");
    press("Confirm");
    see(".content > .note.warn").containsText("takes no writes: it is down");
    see("h1").containsText("backend down");
    open("/team");
    see("#faults").containsText("gone is down: Connection refused");
    served.api("DELETE", "/pools/shop", "");
    pool(1, "'users':[{'name':'app','password':'stale'}]");
    assertThat(
            Attempt.refusal(
                () -> RawClient.open(served.tcpPort).logIn("app", "stale", "shop").sql("SELECT 1")))
        .isEqualTo("28P01");
    see("#faults").containsText("password authentication failed");
    open("/pools");
    see("main").not().containsText("serving");
  }

  @Test
  void aTestShowsItsProgressItsLatestResultAndARightVerifier() {
    pool(
        1,
        "'users':[{'name':'app','password':'%s'}]"
            .formatted(rig.direct("SELECT rolpassword FROM pg_authid WHERE rolname = 'app'")));
    open("/pools/shop/edit");
    List<Route> held = new ArrayList<>();
    page.route("**/live/pool/test*", held::add, new Page.RouteOptions().setTimes(1));
    page.fill("[data-path=port]", "1");
    press("Test the backends");
    see("#outcome").containsText("Testing");
    page.waitForCondition(() -> !held.isEmpty());
    page.fill("[data-path=port]", "" + Postgres.PORT);
    press("Test the backends");
    see("#outcome .good").containsText("same salt");
    page.waitForRequestFinished(held.get(0)::resume);
    page.waitForResponse("**/live/faults", () -> {});
    see("#outcome .note").hasClass("note good");
  }

  @Test
  void aPauseShowsItsProgressAndARefreshTakesNoConfirmation() {
    pool(1, "");
    RawClient holder = client("holder");
    holder.sql("BEGIN; SELECT 1");
    open("/pools/shop");
    // The browser lets no test look at a page that is being left, so the page notes what it showed.
    page.evaluate(
        "new MutationObserver(() => { if (!progress.hidden) sessionStorage.shown ="
            + " progress.textContent; }).observe(progress, {attributes: true})");
    Attempt.inBackground(
        () -> {
          Attempt.eventually(
              () ->
                  assertThat(served.get("/pools/shop/status").get("paused").asBoolean()).isTrue());
          return holder.sql("SELECT pg_sleep(1); COMMIT");
        });
    press("Pause");
    press("Confirm");
    see(".note.good").containsText("paused");
    assertThat(page.evaluate("sessionStorage.shown")).asString().startsWith("Pausing");
    Object next =
        page.evaluate(
            """
            async () => {
              const form = document.querySelector('form[action$=resume]');
              await fetch(form.action, {method: 'POST', body: new URLSearchParams(new FormData(form)), redirect: 'manual'});
              await fetch(location, {headers: {'X-Refresh': '1'}});
              return (await fetch(location)).text();
            }\
            """);
    assertThat(next).asString().contains("The pool is resumed");
  }

  @ParameterizedTest
  @CsvSource({
    "/sessions/abc,not a whole number",
    "/events?offset=x,not a whole number",
    "/sessions?pinned=maybe,wrong kind",
    "/nowhere,Check the address",
    "/connect?pool=deleted,no pool"
  })
  void aWrongAddressGetsAPageInWords(String path, String words) {
    pool(1, "");
    open(path);
    see("main p").containsText(words);
  }
}
