package dev.pgquiver.admin;

import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.Route;
import dev.pgquiver.support.Attempt;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Accounts and tokens leave a trail and lose no input, and the lists can be read on any screen. */
class TeamAndLayoutIT extends InBrowser {
  private static final String SECRET = "a-long-secret";
  private static final String NEW_ACCOUNT = "form[action='/team/accounts'] ";

  /**
   * The texts in the content and the sidebar that are off the screen, or spill out of their box.
   */
  private static final String CUT =
      """
      [...document.querySelectorAll('main :is(td, tbody th, td :is(button, input, code), .scroll), .side, .side small')]
        .filter(e => e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth)
        .map(e => e.outerHTML.slice(0, 200))\
      """;

  private void account(String name, String role) {
    served.api("PUT", "/accounts/" + name, Map.of("role", role, "password", SECRET));
  }

  private static String roleOf(String name) {
    return served
        .get("/accounts")
        .get("items")
        .valueStream()
        .filter(account -> account.get("name").asString().equals(name))
        .findFirst()
        .orElseThrow()
        .get("role")
        .asString();
  }

  private void becomeAdmin(String name) {
    account(name, "admin");
    press("Log out");
    logIn(page, name, SECRET);
    see("h1").hasText("Overview");
  }

  private void addAccount(String name, String role, String again) {
    page.fill(NEW_ACCOUNT + "[name=name]", name);
    page.selectOption(NEW_ACCOUNT + "[name=role]", role);
    page.fill(NEW_ACCOUNT + "[name=password]", SECRET);
    page.fill(NEW_ACCOUNT + "[name=again]", again);
    press("Add an account");
  }

  @Test
  void makingAnAccountDiffersFromChangingOneAndARefusalKeepsWhatWasTyped() {
    open("/team");
    addAccount("ann", "VIEWER", "mistyped");
    see(NEW_ACCOUNT + "[name=again]:invalid").isFocused();
    addAccount("ann", "VIEWER", SECRET);
    see(".content").containsText("ann is created");
    addAccount("ann", "ADMIN", SECRET);
    see(".content").containsText("exists already");
    see(NEW_ACCOUNT + "[name=name]").hasValue("ann");
    see(NEW_ACCOUNT + "[name=role]").hasValue("ADMIN");
    assertThat(page.evaluate("JSON.stringify(sessionStorage)")).asString().doesNotContain(SECRET);
    assertThat(
            served
                .http("PUT", "/api/v1/accounts/ann", "{\"role\":\"admin\"}", "If-None-Match", "*")
                .statusCode())
        .isEqualTo(412);
    assertThat(roleOf("ann")).isEqualTo("viewer");
    account("ann", "operator");
    Attempt.eventually(
        () ->
            assertThat(served.get("/events?search=ann&outcome=ok").findValuesAsString("detail"))
                .containsSubsequence(
                    "changed the role from viewer to operator, and the password",
                    "created, with the role viewer"));
  }

  @Test
  void leavingAFormWithEditsAsksFirst() {
    List<String> asked = new ArrayList<>();
    page.onDialog(
        dialog -> {
          asked.add(dialog.type());
          dialog.dismiss();
        });
    open("/team");
    page.fill("#tokens [name=name]", "unfinished");
    page.click("nav >> text=History");
    page.waitForCondition(() -> !asked.isEmpty());
    press("Make a token");
    see("#secret").containsText("unfinished");
    page.click("nav >> text=History");
    see("h1").hasText("History");
    assertThat(asked).containsExactly("beforeunload");
  }

  @Test
  void sendingOneFormKeepsTheEditsOfAnother() {
    open("/team");
    page.fill("form[action='/team/accounts'] [name=name]", "half");
    page.fill("#tokens [name=name]", "beside");
    press("Make a token");
    see("#secret").containsText("beside");
    see("form[action='/team/accounts'] [name=name]").hasValue("half");
    see("#tokens [name=name]").isEmpty();
  }

  @Test
  void aRefusedLoginKeepsTheName() {
    press("Log out");
    logIn(page, "admin", "not-the-password");
    see("[role=alert]").containsText("wrong");
    see("[name=username]").hasValue("admin");
  }

  @Test
  void demotingOneselfAsksFirst() {
    becomeAdmin("boss");
    open("/team");
    String form = "form[action='/team/accounts/boss'] ";
    page.selectOption(form + "select", "OPERATOR");
    page.click(form + "button");
    see("#confirm").containsText("your own account the role operator");
    assertThat(roleOf("boss")).isEqualTo("admin");
    press("Confirm");
    see(".side").containsText("boss (operator)");
  }

  @Test
  void aTokenHasItsOwnNameShowsItsMakerAndItsSecretIsInView() {
    becomeAdmin("maker");
    page.setViewportSize(390, 600);
    open("/team");
    page.fill("#tokens [name=name]", "deploy");
    press("Make a token");
    see("#secret code").isInViewport();
    see("#tokens tr:has-text('deploy')").containsText("maker");
    assertThat(served.get("/tokens").findValuesAsString("madeBy")).contains("maker");
    page.fill("#tokens [name=name]", "deploy");
    press("Make a token");
    see(".content").containsText("exists already");
    see("#tokens [name=name]").hasValue("deploy");
    assertThat(served.http("POST", "/api/v1/tokens", "{\"name\":\"deploy \"}").statusCode())
        .isEqualTo(409);
  }

  @Test
  void connectNamesAUserWhoCanLogIn() {
    pool(
        1,
        "'users':[{'name':'lapsed','password':'x','disabled':true},{'name':'barred','password':'x'},{'name':'app','password':'x'}],"
            + "'access':[{'action':'deny','users':['barred']},{}]");
    open("/connect");
    see("main").containsText("postgresql://app@");
  }

  @Test
  void theListsFitAPhoneAndLongNamesAreNotCut() {
    String name = "w".repeat(63);
    pool(1, "'log':{'slowMs':1}");
    becomeAdmin(name);
    served.api("POST", "/tokens", Map.of("name", name));
    client(name).sql("SELECT pg_sleep(0.01) AS " + name);
    for (int width : List.of(390, 1280)) {
      page.setViewportSize(width, 800);
      for (String path : List.of("/events", "/team", "/slow", "/usage")) {
        open(path);
        see("main tbody >> nth=0").containsText(path.equals("/usage") ? "pg_sleep" : name);
        assertThat((List<?>) page.evaluate(CUT)).as(path + " at " + width).isEmpty();
      }
    }
    page.waitForResponse("**/usage", () -> {});
    see("#usage td[data-label=Calls] >> nth=0").isVisible();
  }

  @Test
  void theSidebarScrollsOnALowScreen() {
    page.setViewportSize(1280, 360);
    page.hover(".side nav");
    page.mouse().wheel(0, 2_000);
    see(".side form button").isInViewport();
  }

  @Test
  void anIdOfSevenDigitsStaysOnOneLine() {
    pool(1, "");
    client("one");
    open("/sessions");
    assertThat(
            page.locator(".sessions tbody th a")
                .evaluate(
                    "link => { link.textContent = '8888888'; return link.getClientRects().length;"
                        + " }"))
        .isEqualTo(1);
  }

  @Test
  void largeAxisLabelsAreNotCut() {
    pool(1, "");
    page.addInitScript(
        """
        const draw = CanvasRenderingContext2D.prototype.fillText;
        window.labels = [];
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
          if (this.textAlign === 'right') labels.push({text, left: x - this.measureText(text).width});
          draw.call(this, text, x, y);
        };\
        """);
    page.route(
        "**/live/history*",
        route ->
            route.fulfill(
                new Route.FulfillOptions()
                    .setBody(
                        route.request().url().contains("after=0&")
                            ? "[{\"time\":2,\"p99Ms\":25000000},{\"time\":4,\"p99Ms\":1}]"
                            : "[]")));
    open("/");
    page.waitForFunction("() => labels.some(label => label.text.length >= 10)");
    assertThat((List<?>) page.evaluate("labels.filter(label => label.left < 0)")).isEmpty();
  }
}
