package dev.pgquiver.admin;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.Route;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Served;
import dev.pgquiver.support.Visitor;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

/** An action strikes what its page showed, says only what is true, and leaves a trail. */
class ShownActionsIT extends InBrowser {
  /** Spares a test the wait for the next refresh. */
  private void refresh() {
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))");
  }

  /** The page stays as it is, as it does between two refreshes. */
  private void freeze() {
    page.evaluate("() => { window.fetch = () => new Promise(() => {}); }");
  }

  private JsonNode awaitRunning(String application, String statement) {
    String session = "/sessions/" + sessionOf(application);
    Attempt.eventually(
        () -> {
          assertThat(served.get(session).get("query").asString()).isEqualTo(statement);
          assertThat(
                  rig.direct(
                      "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND"
                          + " state = 'active' AND query = '"
                          + statement
                          + "'"))
              .isEqualTo("1");
        });
    return served.get(session);
  }

  private int status(String method, String path) {
    return served.http(method, "/api/v1" + path, "").statusCode();
  }

  @Test
  void aCancelSparesTheStatementThatFollowedTheOneShown() {
    pool(2, "");
    RawClient gate = client("gate");
    RawClient client = client("report");
    String session = "/sessions/" + sessionOf("report");
    String locked = "SELECT pg_advisory_xact_lock(1)";
    for (String path : List.of(session, "/sessions?application=rep")) {
      gate.sql("BEGIN; " + locked);
      client.send(query(locked));
      JsonNode shown = awaitRunning("report", locked);
      open(path);
      freeze();
      gate.sql("COMMIT");
      client.until('Z');
      client.send(query("SELECT pg_sleep(60)"));
      JsonNode next = awaitRunning("report", "SELECT pg_sleep(60)");
      if (path.equals(session)) {
        press("Cancel the query");
      } else {
        press("Cancel their queries");
        press("Confirm");
      }
      see("[data-result].warn").containsText("nothing was cancelled");
      assertThat(status("POST", session + "/cancel?statementId=" + shown.get("statementId")))
          .isEqualTo(409);
      assertThat(status("POST", session + "/cancel?statementId=")).isEqualTo(400);
      assertThat(served.get(session).get("statementId")).isEqualTo(next.get("statementId"));
      if (path.equals(session)) {
        served.api("POST", session + "/cancel", "");
      } else {
        press("Cancel their queries");
        press("Confirm");
        see("[data-result].good").containsText("for 1 running");
      }
      assertThat(client.until('Z')).contains("E 57014");
    }
  }

  @Test
  void aBannerGoesWithItsTruthAndActionsAreOffOutOfReach() {
    pool(1, "");
    open("/pools/shop");
    press("Pause");
    press("Confirm");
    see("[data-result]").hasText("The pool is paused.");
    served.api("POST", "/pools/shop/resume", "");
    refresh();
    see("h1").containsText("serving");
    assertThat(page.locator("[data-result]").count()).isZero();
    press("Reconnect");
    see("[data-result]").isVisible();
    press("Delete");
    page.route("**/pools/shop", Route::abort);
    refresh();
    see("#stale").containsText("Actions are off");
    see("#confirm").isHidden();
    assertThat(page.locator("[data-result], main form button:enabled").count()).isZero();
    page.unrouteAll();
    refresh();
    see("main button:disabled").hasCount(0);
    assertThat(status("GET", "/pools/shop")).isEqualTo(200);
  }

  @Test
  void aPauseThatStillWaitsIsShownAndRecordedAsInForce() {
    pool(1, "");
    RawClient holder = client("holder");
    holder.sql("BEGIN; SELECT 1");
    int before = served.get("/events?action=pool.pause").get("total").asInt();
    CompletableFuture<Integer> waiting =
        Attempt.inBackground(() -> status("POST", "/pools/shop/pause"));
    Attempt.eventually(
        () ->
            assertThat(served.get("/events?action=pool.pause").get("total").asInt())
                .isEqualTo(before + 1));
    assertThat(waiting).isNotDone();
    served.api("POST", "/pools/shop/resume", "");
    assertThat(waiting.join()).isEqualTo(409);
    open("/pools/shop");
    press("Pause");
    press("Confirm");
    see("[data-result].warn").containsText("in force, but still waits");
    see("h1").containsText("pausing");
    see("main .note a[href*=holdsServer]").hasText("1 running transaction");
    assertThat(served.get("/pools/shop/status").get("pauseWaitsFor").asInt()).isOne();
    JsonNode events = served.get("/events?action=pool.pause&limit=2");
    assertThat(events.get("total").asInt()).isEqualTo(before + 2);
    assertThat(events.findValuesAsString("outcome")).containsOnly("ok");
    assertThat(events.findValuesAsString("detail"))
        .containsOnly("in force: it waits for 1 running transaction");
    assertThat(new Visitor(served).logIn("admin", Served.ADMIN_PASSWORD).get("/pools").body())
        .contains("The pause of shop holds new transactions back");
    holder.sql("COMMIT");
    refresh();
    see("h1").containsText("paused");
    see("[data-result]").hasCount(0);
  }

  @Test
  void endedSessionsAreNamedBeforeAndAfterAndInTheirEvents() {
    pool(1, "");
    List.of("job-1", "job-1", "job-2", "web").forEach(name -> client(name).sql("SELECT 'Stock'"));
    client("job-3").sql("SELECT 'other'");
    String web = sessionOf("web");
    open("/sessions");
    page.getByLabel("Application").fill("JOB");
    page.getByLabel("Statement").fill("stock");
    press("End 3 sessions");
    see("#confirm").containsText("End 3 sessions of job-1 (2), job-2 (1)?");
    press("Confirm");
    see("[data-result]").hasText("Ended 3 sessions of job-1 (2), job-2 (1).");
    see("[name=query]").hasValue("stock");
    String origin = "user \"app\", application \"%s\", from 127.0.0.1";
    assertThat(served.get("/events?actor=admin&search=job-").at("/items/0/detail").asString())
        .endsWith(("2 of " + origin + "; 1 of " + origin).formatted("job-1", "job-2"));
    assertThat(served.get("/events?actor=pgquiver&search=job-").findValuesAsString("count"))
        .containsExactlyInAnyOrder("1", "2");
    served.api("DELETE", "/sessions/" + web, "");
    open("/sessions/" + web);
    page.getByText("Its events").click();
    Pattern ofWeb = Pattern.compile(origin.formatted("web"));
    see("#events tbody tr").containsText(new Pattern[] {ofWeb, ofWeb});
  }

  @Test
  void theListKeepsItsPlaceAndTheFocusAndPutsAnExactIdFirst() {
    pool(1, "");
    List<RawClient> clients = IntStream.range(0, 75).mapToObj(n -> client("c" + n)).toList();
    String row = "#session-" + sessionOf("c72");
    page.setViewportSize(1280, 500);
    open("/sessions?pool=shop&offset=50");
    page.click(row + " th a");
    page.getByText("Back to the list").click();
    see(".pager").containsText("51–75");
    see(row + " th a").isFocused();
    see(row).isInViewport();
    page.click(row + " th a");
    see("h1").containsText("Session ");
    page.goBack();
    see(row).isInViewport();
    page.focus(row + " th a");
    String id = sessionOf("c73");
    clients.get(72).close();
    see("#session-" + id + " th a").isFocused();
    clients.get(0).sql("SELECT " + id);
    assertThat(served.get("/sessions?search=" + id).findValuesAsString("applicationName"))
        .startsWith("c73")
        .contains("c0");
  }

  @Test
  void aButtonThatRemovesItsRowLeavesTheFocusBesideIt() {
    pool(1, "");
    open("/pools/shop/edit");
    press("Add a backend");
    page.press("[data-list=backends] [data-remove] >> nth=1", "Enter");
    see("[data-list=backends] [data-row]").isFocused();
  }

  @Test
  void aLocksRootListsWhomItBlocks() {
    pool(3, "");
    client("root").sql("BEGIN; SELECT pg_advisory_xact_lock(1)");
    RawClient middle = client("middle");
    middle.sql("BEGIN; SELECT pg_advisory_xact_lock(2)");
    middle.send(query("SELECT pg_advisory_xact_lock(1)"));
    client("last").send(query("SELECT pg_advisory_xact_lock(2)"));
    String root = "/sessions/" + sessionOf("root");
    Attempt.eventually(() -> assertThat(served.get(root).get("blocks")).hasSize(2));
    open(root);
    see("#blocked #session-" + sessionOf("middle")).containsText("behind this session");
    see("#blocked #session-" + sessionOf("last"))
        .containsText("behind session " + sessionOf("middle"));
    page.click("#blocked h2 a");
    see("#sessions tbody tr").hasCount(2);
    served.api("DELETE", "/sessions?pool=shop", "");
  }

  @Test
  void eventFiltersMatchPartsOfWordsAndDeletedPools() {
    served.api("PUT", "/pools/former", Postgres.pool(rig.database, 1, ""));
    served.api("POST", "/pools/former/reconnect", "");
    served.api("DELETE", "/pools/former", "");
    assertThat(status("POST", "/pools/mistyped/reconnect")).isEqualTo(404);
    open("/events");
    see("[name=pool]").not().containsText("mistyped");
    page.selectOption("[name=pool]", "former (deleted)");
    page.fill("[name=actor]", "DMI");
    page.fill("[name=action]", "conn");
    see("#events tbody code").hasText(new String[] {"pool.reconnect"});
    String parts = "/events?pool=former&actor=dmi&action=conn";
    assertThat(served.get(parts).get("items")).isEmpty();
    assertThat(served.get(parts + "&partial=true").get("items")).hasSize(1);
  }
}
