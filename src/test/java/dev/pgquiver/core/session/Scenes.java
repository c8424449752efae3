package dev.pgquiver.core.session;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Rig;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;

/**
 * Each scene goes through the pooler, over TCP and through an edge, as it goes on PostgreSQL
 * itself.
 */
abstract class Scenes {
  static Rig rig;

  @BeforeAll
  static void start() {
    rig = new Rig().pool(Stage.POOL_SIZE, "");
  }

  @AfterAll
  static void stop() {
    rig.close();
  }

  /** Returns what the clients saw. */
  static List<Object> compare(Consumer<Stage> scene) {
    List<Object> direct = transcript(Postgres.PORT, rig.database, scene);
    assertThat(direct).isNotEmpty();
    for (Rig.Way way : Rig.Way.values()) {
      assertThat(transcript(rig.port(way), "shop", scene))
          .as("over %s", way)
          .containsExactlyElementsOf(direct);
    }
    return direct;
  }

  private static List<Object> transcript(int port, String database, Consumer<Stage> scene) {
    Attempt.eventually(() -> assertThat(rig.engine.sessions()).isEmpty());
    assertThat(rig.direct(Stage.FIXTURE)).isEmpty();
    try (Stage stage = new Stage(port, database)) {
      scene.accept(stage);
      return stage.seen;
    }
  }
}
