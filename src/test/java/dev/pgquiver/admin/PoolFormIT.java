package dev.pgquiver.admin;

import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.Locator;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

/** The pool form, and an import, save what they show and announce what they take away. */
class PoolFormIT extends InBrowser {
  private static final String APP = "{'name':'app','password':'" + Postgres.PASSWORD + "'}";
  private static final String MAIN = Postgres.backend("main", Postgres.PORT, "primary");

  /** Every control that may be empty, with the place of its field in the pool. */
  private static final String OPTIONAL_FIELDS =
      """
      () => [...document.querySelectorAll('[data-path]')].flatMap((control, index) => {
        const row = control.closest('[data-row]');
        const list = row && `/${row.closest('[data-list]').dataset.list}/${[...row.parentElement.children].indexOf(row)}`;
        const optional = control.options ? control.options[0].value === '' : !control.required && !/checkbox|password/.test(control.type);
        return optional ? [{index, place: `${list ?? ''}/${control.dataset.path.replace('.', '/')}`, choice: control.options?.[1].value}] : [];
      })\
      """;

  private JsonNode shop() {
    return served.get("/pools/shop");
  }

  private void edit() {
    open("/pools/shop/edit");
    see("#pool-form").isVisible();
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)");
  }

  private void save() {
    press("Save");
    see("h1").not().containsText("Edit");
  }

  private Locator field(String list, int row, String path) {
    return page.locator("[data-list=%s] [data-row] [data-path='%s']".formatted(list, path))
        .nth(row);
  }

  private void paste(String text) {
    page.focus("#url");
    page.evaluate(
        """
        text => {
          const clipboardData = new DataTransfer();
          clipboardData.setData('text/plain', text);
          document.activeElement.dispatchEvent(new ClipboardEvent('paste', {clipboardData}));
          document.execCommand('insertText', false, text);
        }\
        """,
        text);
  }

  private void logInAs(String user, String password) {
    rig.own(RawClient.open(served.tcpPort)).logIn(user, password, "shop");
  }

  private Map<String, String> textsByField() throws IOException {
    Map<String, String> texts = new HashMap<>();
    List.of("serverUser", "user", "users").forEach(field -> texts.put(field, "app"));
    List.of("sslCertFile", "sslKeyFile", "serverPasswordFile")
        .forEach(field -> texts.put(field, served.data.resolve("tls/ca.crt").toString()));
    texts.putAll(
        Map.of(
            "database", "other",
            "options", "-c a.b=c",
            "sslRootCert", Files.readString(served.data.resolve("tls/ca.crt")),
            "addresses", "10.0.0.0/8",
            "query", "SELECT $1, 'x'",
            "connectQuery", "SELECT 1",
            "publication", "news",
            "maxStaleMs", "500",
            "defaultShard", "0"));
    List.of("shardPattern", "keyPattern").forEach(field -> texts.put(field, "n=(\\d+)"));
    return texts;
  }

  /** A cache and patterns of shards rule each other out, so each has its turn. */
  @Test
  @SuppressWarnings("unchecked") // The script returns a list of objects.
  void everyOptionalFieldCanBeSetAndEmptied() throws IOException {
    served.api(
        "PUT",
        "/pools/shop",
        "{'backends':[%s],'mirrors':[%s],'users':[%s],'access':[{}]}"
            .formatted(MAIN, Postgres.backend("copy", Postgres.PORT, "primary"), APP)
            .replace('\'', '"'));
    JsonNode bare = shop();
    Map<String, String> texts = textsByField();
    edit();
    List<Map<String, Object>> all = (List<Map<String, Object>>) page.evaluate(OPTIONAL_FIELDS);
    assertThat(all).hasSizeGreaterThan(40);
    for (String turn : List.of("(?!/cache).*", "/cache.*")) {
      Map<String, String> typed = new HashMap<>();
      List<Map<String, Object>> fields =
          all.stream().filter(each -> each.get("place").toString().matches(turn)).toList();
      for (Map<String, Object> each : fields) {
        String place = each.get("place").toString();
        String text = texts.getOrDefault(place.replaceAll(".*/", ""), "7");
        typed.put(place, each.get("choice") instanceof String choice ? choice : text);
      }
      set(fields, typed);
      save();
      JsonNode saved = shop();
      typed.forEach(
          (place, text) ->
              assertThat(saved.at(saved.at(place).isArray() ? place + "/0" : place).asString(""))
                  .as(place)
                  .isEqualTo(text));
      edit();
      set(fields, Map.of());
      save();
      assertThat(shop()).isEqualTo(bare);
      edit();
    }
  }

  /** In one call, since there are many. A field without a text is emptied. */
  private void set(List<Map<String, Object>> fields, Map<String, String> textsByPlace) {
    page.evaluate(
        """
        ([fields, texts]) => fields.forEach(({index, place}) => {
          const control = document.querySelectorAll('[data-path]')[index];
          control.value = texts[place] ?? '';
          control.dispatchEvent(new Event('input', {bubbles: true}));
        })\
        """,
        List.of(fields, textsByPlace));
  }

  @Test
  void emptyingOneFieldLeavesItsNeighboursUnlessItIsTheirSwitch() {
    pool(
        3,
        "'users':[%s,{'name':'ann','password':'x','timeouts':{'queryMs':5,'waitMs':6}}],"
                .formatted(APP)
            + "'authQuery':{'user':'app'},'cache':{'publication':'news','user':'app'}");
    edit();
    field("users", 1, "timeouts.queryMs").fill("");
    page.fill("[data-path='cache.publication']", "");
    page.locator("[data-forget=password]").nth(1).check();
    save();
    assertThat(shop().at("/users/1/timeouts").toString()).isEqualTo("{\"waitMs\":6}");
    assertThat(shop().has("cache")).isFalse();
    edit();
    see("[data-path=password] >> nth=0").hasAttribute("placeholder", "unchanged");
    see("[data-path=password] >> nth=1").hasAttribute("placeholder", "none");
  }

  @Test
  void everyDifferenceIsShownAndGoesWhenAFieldChanges() {
    String query = "SELECT '" + "x".repeat(300);
    pool(3, "'authQuery':{'user':'app'}");
    edit();
    page.fill("[data-path=connectQuery]", query + "old'");
    save();
    edit();
    press("Add a user");
    field("users", 1, "name").fill("ann");
    page.fill("[data-path=connectQuery]", query + "new'");
    press("Show the changes");
    see("#outcome").containsText("2 fields");
    see("#outcome").containsText("users[ann].name: none → ann");
    see("#outcome").containsText(Pattern.compile("…x+old' → …x+new'"));
    page.fill("[data-path=size] >> nth=0", "4");
    see("#outcome").isEmpty();
    press("Test the backends");
    see("#outcome").containsText("a primary");
    page.click("[data-list=users] [data-remove] >> nth=1");
    see("#outcome").isEmpty();
  }

  @Test
  void aNewOrderOfRowsIsADifference() {
    String ann = "{'name':'ann','password':'x'}";
    pool(3, "'users':[%s,%s]".formatted(APP, ann));
    pool(3, "'users':[%s,%s]".formatted(ann, APP));
    assertThat(served.get("/revisions").at("/items/0/changes").toString())
        .contains("users (order)", "app, ann", "ann, app");
  }

  @Test
  void aPasswordFollowsItsUserToANewNameAndIsNotLeftToAnother() {
    pool(
        3,
        "'serverUser':'app','users':[%s,{'name':'ann','password':'of-ann'},{'name':'old','password':'md5%s'}]"
            .formatted(APP, "0".repeat(32)));
    edit();
    field("users", 1, "name").fill("anne");
    field("users", 2, "name").fill("older");
    press("Save");
    see(".error").containsText("MD5 verifier");
    field("users", 2, "name").fill("old");
    press("Add a user");
    field("users", 3, "name").fill("ann");
    press("Save");
    see("[data-row]:last-child .error").containsText("is missing");
    page.click("[data-list=users] [data-remove] >> nth=3");
    save();
    logInAs("anne", "of-ann");
  }

  @Test
  void aBadUrlStopsSavingInViewAndACorrectedOneTakesItsPlace() {
    open("/new-pool");
    see("#pool-form").isVisible();
    paste("postgres://app:x@127.0.0.11/shop?sslmode=required");
    see(".error").containsText("unknown sslmode");
    press("Save");
    see("#outcome").containsText("the URL at the top cannot be read");
    see("#url").isFocused();
    see(".error").isInViewport();
    paste("DATABASE_URL=\"postgres://ap:wrong@127.0.0.12/shpo\"");
    see("[data-path=password]").hasValue("wrong");
    paste("'postgres://app:right@127.0.0.13/shop'");
    see("#pasted").containsText("takes the place of the last one");
    see("[data-path=password]").hasValue("right");
    press("Keep it, and add another");
    paste("postgres://127.0.0.14/shop");
    see("#pasted").containsText("127.0.0.14");
    paste("postgres://127.0.0.15/shop");
    see("#pasted").containsText("127.0.0.15");
    press("Save");
    see("h1").hasText("Connect to shop");
    assertThat(shop().findValuesAsString("host")).containsExactly("127.0.0.13", "127.0.0.15");
    assertThat(shop().findValuesAsString("name")).containsExactly("main", "server2", "app");
    assertThat(shop().findValuesAsString("database")).containsExactly("shop");
  }

  @Test
  void aCorrectedUrlLeavesWhatWasTypedSinceTheLastOne() {
    open("/new-pool");
    see("#pool-form").isVisible();
    paste("postgres://app:wrong@127.0.0.12/shop");
    see("[data-path=password]").hasValue("wrong");
    page.fill("[data-path=password]", "typed");
    paste("postgres://app@127.0.0.13/shop");
    see("#pasted").containsText("takes the place of the last one");
    see("[data-path=password]").hasValue("typed");
  }

  @Test
  void editsOutlastAnotherTabsChangeAndJoinIt() {
    pool(3, "'serverUser':'app'");
    edit();
    page.fill("[data-path=size] >> nth=0", "5");
    field("users", 0, "timeouts.queryMs").fill("900");
    press("Add a user");
    field("users", 1, "name").fill("ann");
    field("users", 1, "password").fill("of-ann");
    page.fill("[data-again] >> nth=1", "of-ann");
    pool(
        7,
        "'serverUser':'app','strict':true,'users':[{'name':'app','password':'%s','maxClients':9},{'name':'bob','password':'of-bob'}]"
            .formatted(Postgres.PASSWORD));
    press("Save");
    see("#merged").containsText("You both changed size.");
    see("#merged").isInViewport();
    see("[data-path=strict]").isChecked();
    assertThat(shop().get("size").asInt()).isEqualTo(7);
    save();
    assertThat(shop().toString())
        .contains("\"size\":5", "\"strict\":true", "\"queryMs\":900", "\"maxClients\":9");
    logInAs("ann", "of-ann");
    logInAs("bob", "of-bob");
  }

  @Test
  void editsOutlastThePoolsDeletion() {
    pool(3, "");
    edit();
    page.fill("[data-path=size] >> nth=0", "5");
    served.api("DELETE", "/pools/shop", "");
    press("Save");
    see("#merged").containsText("deleted this pool");
    page.fill("[data-path=password]", "anew");
    page.fill("[data-again]", "anew");
    save();
    assertThat(shop().get("size").asInt()).isEqualTo(5);
  }

  @Test
  void leavingWithEditsAsksFirstAndSavingDoesNot() {
    pool(3, "");
    List<String> asked = new ArrayList<>();
    page.onDialog(
        dialog -> {
          asked.add(dialog.type());
          dialog.dismiss();
        });
    edit();
    page.click("nav >> text=History");
    see("h1").hasText("History");
    edit();
    page.fill("[data-path=size] >> nth=0", "5");
    page.click("nav >> text=History");
    page.waitForCondition(() -> !asked.isEmpty());
    save();
    assertThat(asked).containsExactly("beforeunload");
    assertThat(shop().get("size").asInt()).isEqualTo(5);
  }

  @Test
  void disablingAUserAsksFirstIfItHasSessions() {
    pool(3, "'users':[%s,{'name':'ann','password':'x'}]".formatted(APP));
    client("one");
    client("two");
    edit();
    field("users", 1, "disabled").selectOption("true");
    save();
    edit();
    field("users", 0, "disabled").selectOption("true");
    press("Save");
    see("#confirm").containsText("shuts out app, and ends its 2 sessions");
    assertThat(shop().at("/users/0").has("disabled")).isFalse();
    press("Confirm");
    see("h1").not().containsText("Edit");
    assertThat(shop().at("/users/0/disabled").asBoolean()).isTrue();
  }

  @Test
  void anImportsPreviewListsWhatItTakesAway() {
    String app = APP.replace("}", ",'previousPassword':'of-old','disabled':true}");
    pool(
        3,
        "'backends':[%s,%s],'users':[%s,{'name':'ann','password':'of-ann'}],'connectQuery':'SELECT 1',"
                .formatted(MAIN, Postgres.backend("standby", Postgres.PORT, "replica"), app)
            + "'access':[{'action':'deny','addresses':['10.9.0.0/16']},{'users':['app']}]");
    upload(page, "shop = host=127.0.0.1 port=" + Postgres.PORT);
    see("#removals li")
        .containsText(
            new String[] {
              "Pool shop loses the backend standby (replica at 127.0.0.1:",
              "user app loses the field previousPassword",
              "user app loses the field disabled: true",
              "the user ann",
              "the connect query SELECT 1",
              "the access rule (action: deny; addresses: 10.9.0.0/16",
              "the access rule (action: allow; users: app"
            });
    see("#removals").not().containsText("the backend main");
    see("#changes").containsText("pools.shop.size");
    assertThat(page.content()).doesNotContain("of-ann", "of-old", Postgres.PASSWORD);
    press("Apply");
    see("#confirm").containsText("takes away");
  }
}
