package dev.pgquiver.core.session;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.List;
import org.junit.jupiter.api.AutoClose;

/** Clients that have to share one server, in a database of their own. */
abstract class PoolOfOne {
  static final String TENANT = "SELECT coalesce(current_setting('app.tenant', true), '')";

  @AutoClose final Rig rig = new Rig();

  /** Runs this directly, and only then makes the pool. */
  void given(String definitions) {
    assertThat(rig.direct(definitions)).doesNotStartWith("E ");
    rig.pool(1, "");
  }

  void assumeAvailable(String extension) {
    assumeTrue(rig.direct("CREATE EXTENSION " + extension).isEmpty());
  }

  /** What a new client gets, which then leaves. */
  String once(String sql, String... parameters) {
    try (RawClient client = rig.connect(parameters)) {
      return client.value(sql);
    }
  }

  List<String> pins() {
    return rig.engine
        .sessions()
        .flatMap(session -> rig.engine.summary(session.id()).stream())
        .flatMap(summary -> summary.pinnedBecause().stream())
        .toList();
  }
}
