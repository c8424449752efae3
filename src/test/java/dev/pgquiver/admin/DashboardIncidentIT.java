package dev.pgquiver.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.RawClient;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

/** An operator stops an incident from the pages that show it. */
class DashboardIncidentIT extends InBrowser {
  private void pressIn(String selector, String label) {
    page.locator(selector).locator("button[aria-label^='" + label + "']").first().click();
  }

  private JsonNode rule() {
    return served.get("/pools/shop/rules").at("/items/0");
  }

  @Test
  void aStatementIsDeniedFromUsageAndLiftedOnTheOverview() {
    pool(4, "");
    RawClient client = client("reports");
    client.sql("BEGIN");
    client.sql("SELECT 1 AS \"<b>costly\"");
    client.sql("COMMIT");
    open("/usage");
    see("tr:has-text('COMMIT')").isVisible();
    see("tr:has-text('COMMIT') button").hasCount(0);
    pressIn("tr:has-text('<b>costly')", "Deny");
    press("Confirm");

    see("#rules").containsText("SELECT ? AS \"<b>costly\"");
    assertThat(client.value("SELECT 2 AS \"<b>costly\"")).isEqualTo("E 42501");
    see("#rules td.n").hasText("1");
    see("#rules").containsText("in 59 min");
    press("Lift");
    see("#rules").hasCount(0);
    assertThat(client.value("SELECT 2 AS \"<b>costly\"")).isEqualTo("2");
    assertThat(served.get("/events?pool=shop").findValuesAsString("action"))
        .contains("rule.put", "rule.delete");
  }

  @Test
  void aStuckPoolIsNotGreenAndItsWarningLimitsTheApplication() {
    pool(2, "");
    Stream.of(client("reports"), client("reports")).forEach(each -> each.sql("BEGIN; SELECT 1"));
    open("/");
    see("#pool-shop .state.down").hasText("stuck");
    see("#pool-shop").not().containsText("serving");
    pressIn(".problems", "Limit application reports");
    see("#rules").containsText("2 in use");

    page.click("#rules summary");
    page.fill("#rules [name=maxServers]", "2");
    page.selectOption("#rules [name=minutes]", "0");
    press("Save");
    see("#rules").containsText("limited to 2 servers");
    pressIn(".problems", "Limit application reports");
    see("[data-result]").containsText("is in force already");
    assertThat(rule().has("expiresAt")).isFalse();
  }

  @Test
  void aSlowStatementLeadsToItsSessionAndBothMakeRules() {
    pool(2, "'log':{'slowMs':50}");
    client("jobs").sql("SELECT pg_sleep(0.06) AS nightly");
    open("/slow");
    pressIn("tr:has-text('nightly')", "Limit statement");
    see("#rules").containsText("SELECT pg_sleep(?) AS nightly");
    press("Lift");
    see("#rules").hasCount(0);

    open("/slow");
    page.locator("tr:has-text('nightly') a").click();
    see("h1").hasText("Session " + sessionOf("jobs"));
    pressIn("main", "Deny statement");
    press("Confirm");
    see("#rules").isVisible();
    assertThat(rule().get("statement").asString()).isEqualTo("SELECT pg_sleep(?) AS nightly");

    pool(2, "'log':{'slowMs':0}");
    open("/slow");
    see("#slow .note").containsText("The slow log is off for shop");
  }
}
