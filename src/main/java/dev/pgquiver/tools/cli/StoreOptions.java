package dev.pgquiver.tools.cli;

import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.StoreAddress;
import java.nio.file.Path;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Option;

/** The options of the commands that work on a store without an appliance. */
final class StoreOptions {
  @Option(
      names = "--data-dir",
      paramLabel = "DIR",
      defaultValue = "${env:PGQUIVER_DATA_DIR:-./data}",
      description = "Default: PGQUIVER_DATA_DIR, or ./data.")
  Path directory = Path.of("");

  /**
   * The store of a fleet, if the environment names one. A URL holds a password, so it is no option.
   */
  Optional<StoreAddress> fleet() {
    // Without Spring, Logback would print all that Hibernate and Flyway have to say.
    ((ch.qos.logback.classic.Logger) LoggerFactory.getLogger(Logger.ROOT_LOGGER_NAME))
        .setLevel(ch.qos.logback.classic.Level.OFF);
    return variable(StoreAddress.URL).map(StoreAddress::ofUrl);
  }

  Optional<String> secretKey() {
    return variable("PGQUIVER_SECRET_KEY");
  }

  String fleetKey() {
    return secretKey().orElseThrow(ApplianceProperties::keyIsMissing);
  }

  private static Optional<String> variable(String name) {
    return Optional.ofNullable(System.getenv(name)).filter(value -> !value.isEmpty());
  }
}
