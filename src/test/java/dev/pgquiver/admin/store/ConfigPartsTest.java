package dev.pgquiver.admin.store;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.UserConfig;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class ConfigPartsTest {
  @Property(seed = "1", tries = 20)
  void editsAppliedToThePartsGiveTheConfiguration(@ForAll long seed) {
    Random random = new Random(seed);
    PoolConfig many = StoreContract.pool(1, 600);
    Map<ConfigParts.Key, String> parts = new HashMap<>();
    Config config = Config.EMPTY;
    for (int step = 0; step < 10; step++) {
      List<UserConfig> users =
          new ArrayList<>(many.users().subList(random.nextInt(100), 100 + random.nextInt(500)));
      Collections.swap(users, random.nextInt(users.size()), random.nextInt(users.size()));
      Config next =
          config.withPool(
              "pool" + random.nextInt(3),
              random.nextInt(4) == 0
                  ? null
                  : many.with(many.backends(), users, 1 + random.nextInt(2)));
      ConfigParts.Edit edit = ConfigParts.between(config, next);
      parts.keySet().removeAll(edit.removed());
      edit.added()
          .forEach(
              (key, json) ->
                  assertThat(parts.put(key, json)).as("a part that was not removed").isNull());
      assertThat(ConfigParts.join(parts)).isEqualTo(next);
      config = next;
    }
  }
}
