package dev.pgquiver.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.transport.Loops;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/**
 * Loads on a spare core what the {@link EarlyStart} will need, while Spring reads the settings that
 * it waits for.
 */
final class Preloading {
  private Preloading() {}

  /** These log nothing, so they can come before all else. */
  static void ofStore() {
    inBackground(
        () -> {
          Documents.readJson(
              "{\"pools\":{\"a\":{\"backends\":[{}],\"users\":[{}]}}}".getBytes(UTF_8),
              Config.class);
          try (Connection trial = DriverManager.getConnection("jdbc:h2:mem:")) {
            return trial.prepareStatement("SELECT 1").execute();
          }
        });
  }

  /** Netty logs as it loads, so Spring must have taken charge of that. */
  static void ofEngine() {
    inBackground(Loops::isNative);
  }

  /** What fails here fails again where it can be explained. */
  private static void inBackground(Callable<?> loading) {
    Thread thread = new Thread(new FutureTask<>(loading), "pgquiver-preloading");
    thread.setDaemon(true);
    thread.start();
  }
}
