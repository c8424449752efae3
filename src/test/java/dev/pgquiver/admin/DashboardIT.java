package dev.pgquiver.admin;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Ledger;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;

/** An operator's way through the dashboard. */
class DashboardIT extends InBrowser {
  private static final String HOSTILE = "<img src=x onerror=alert(1)>";

  @Test
  void anOperatorCreatesWatchesRetargetsAndRollsBack() {
    createPool();
    int edge = edge(served.quicPort);
    watchAndCancel(edge);
    retargetUnderLoad(edge);
    useTheOtherPages();
    assertThat(consoleErrors).isEmpty();
    page.navigate(served.url("/"));
    see(".uplot").hasCount(4);
  }

  private void createPool() {
    page.getByText("Create a pool").last().click();
    page.fill("#name", "shop");
    page.fill(
        "#url",
        "postgres://app:" + Postgres.PASSWORD + "@127.0.0.1:" + Postgres.PORT + "/" + rig.database);
    page.fill("[data-path=size] >> nth=0", "0");
    press("Save");
    see("label:has([data-path=size]) .error").containsText("from 1 to");
    page.fill("[data-path=size] >> nth=0", "3");
    press("Test the backends");
    see("#outcome").containsText("a primary");
    press("Save");
    see("main").containsText("pgquiver-edge.jar --server 127.0.0.1:" + served.quicPort);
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
    page.fill("[type=search]", "no such thing");
    see("#sessions").containsText("No session matches");
    page.fill("[type=search]", "onerror");
    see("#sessions tbody tr").hasCount(1);
    client.close();
    see("#sessions").containsText("No session matches");
  }

  private void retargetUnderLoad(int edge) {
    String other = Postgres.newDatabase();
    List.of(rig.database, other)
        .forEach(database -> Postgres.value(Postgres.PORT, database, Ledger.TABLE));
    Ledger ledger = new Ledger(4, edge);
    ledger.awaitProgress();
    page.navigate(served.url("/pools/shop/edit"));
    page.fill("[data-path=database] >> nth=0", other);
    press("Save");
    see("#confirm").containsText("4 connected clients");
    press("Confirm");
    see(".facts").containsText(other);
    ledger.awaitProgress();
    page.click("nav >> text=History");
    see("main > section >> nth=0 >> ins").hasText(other);
    page.getByText("Try first, or one pool").first().click();
    page.selectOption("[name=pool]", "shop");
    press("Show the differences");
    see("del").hasText(other);
    press("Roll back pool shop");
    see(".note.good").containsText("is in force");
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
    page.click("nav >> text=Events");
    page.fill("[type=search]", "pause");
    see("#events tbody tr").hasCount(1);
    page.click("nav >> text=Usage");
    see("#usage").containsText("INSERT INTO ledger");
    page.click("nav >> text=Team");
    page.fill("#tokens [name=name]", "scraper");
    press("Make a token");
    see(".command").containsText("pgq_");
    upload(page, "more = host=127.0.0.1 dbname=postgres port=" + Postgres.PORT);
    see("main").containsText("syslog");
    assertThat(page.content()).doesNotContain(Postgres.PASSWORD);
    press("Apply");
    see("#pools tbody tr").hasCount(2);
    page.click("nav >> text=API");
    see(".swagger-ui .opblock >> nth=0").isVisible();
  }
}
