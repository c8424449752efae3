package dev.pgquiver.appliance.engine;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.StringJoiner;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class ControlsTest {
  @Property(seed = "1", tries = 200)
  void theLatestOfEachSwitchHoldsInWhateverOrderTheyArrive(@ForAll long seed) {
    Random random = new Random(seed);
    List<Control> turned = new ArrayList<>();
    for (int stamp = 0; stamp < 20; stamp++) {
      turned.add(
          new Control(
              "pool" + random.nextInt(3), Control.Kind.PAUSE, "", random.nextBoolean(), stamp));
    }
    Map<String, Boolean> expected = new HashMap<>();
    turned.forEach(each -> expected.put(each.pool(), each.on()));
    Controls inOrder = new Controls(turned);
    Collections.shuffle(turned, random);
    Controls merged =
        turned.stream()
            .map(each -> new Controls(List.of(each)))
            .reduce(Controls.NONE, Controls::merge);
    assertThat(merged).isEqualTo(inOrder).isEqualTo(merged.merge(merged));
    expected.forEach(
        (pool, on) -> assertThat(merged.isOn(pool, false, Control.Kind.PAUSE, "")).isEqualTo(on));
  }

  @Test
  void aNameThatPassesToOrFromAPausedWildcardStaysPaused() {
    Config before = pools("*", "db", "shop", "db");
    Config next = pools("*", "db", "tenant", "db", "far", "other");
    Controls paused =
        new Controls(
                List.of(
                    new Control("*", Control.Kind.PAUSE, "", true, 1),
                    new Control("shop", Control.Kind.PAUSE, "", true, 1)))
            .after(before, next);
    assertThat(paused.isOn("shop", true, Control.Kind.PAUSE, "")).isTrue();
    assertThat(paused.isOn("tenant", false, Control.Kind.PAUSE, "")).isTrue();
    assertThat(paused.isOn("far", false, Control.Kind.PAUSE, "")).isFalse();

    Controls alone = new Controls(List.of(new Control("shop", Control.Kind.PAUSE, "", true, 1)));
    assertThat(alone.after(before, next).isOn("shop", true, Control.Kind.PAUSE, "")).isFalse();
  }

  private static Config pools(String... namesAndHosts) {
    StringJoiner json = new StringJoiner(",", "{'pools':{", "}}");
    for (int i = 0; i < namesAndHosts.length; i += 2) {
      json.add(
          "'%s':{'backends':[{'host':'%s','database':'d'}]}"
              .formatted(namesAndHosts[i], namesAndHosts[i + 1]));
    }
    return Documents.readJson(json.toString().replace('\'', '"').getBytes(UTF_8), Config.class);
  }

  @Test
  void aTenantFollowsTheLaterOfItsOwnSwitchAndTheWildcards() {
    Controls controls =
        new Controls(
            List.of(
                new Control("early", Control.Kind.PAUSE, "", false, 1),
                new Control("*", Control.Kind.PAUSE, "", true, 2),
                new Control("late", Control.Kind.PAUSE, "", false, 3)));
    assertThat(List.of("early", "late", "other"))
        .filteredOn(pool -> controls.isOn(pool, true, Control.Kind.PAUSE, ""))
        .containsExactly("early", "other");
    assertThat(controls.isOn("listed", false, Control.Kind.PAUSE, "")).isFalse();
  }
}
