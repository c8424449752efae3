package dev.pgquiver.tools.cli;

import java.nio.file.Path;
import picocli.CommandLine.Option;

/** The option of the commands that work on a stopped appliance's data. */
final class DataDirectoryOption {
  @Option(
      names = "--data-dir",
      paramLabel = "DIR",
      defaultValue = "${env:PGQUIVER_DATA_DIR:-./data}",
      description = "Default: PGQUIVER_DATA_DIR, or ./data.")
  Path path = Path.of("");
}
