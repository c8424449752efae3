package dev.pgquiver.tools.cli;

import dev.pgquiver.admin.configuration.ConfigFile;
import dev.pgquiver.admin.configuration.ConfigHash;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Warnings;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "check",
    description = "Validate a configuration file without an appliance, and print its hash.")
final class CheckCommand implements Callable<Integer> {
  @Parameters(paramLabel = "FILE", description = "YAML, or JSON if its name ends in .json.")
  Path file = Path.of("");

  @Override
  public Integer call() {
    try {
      Config config =
          new ConfigFile(file)
              .check(absent -> System.err.println(file + ": not checked: " + absent));
      Warnings.about(config).forEach(warning -> System.err.println(file + ": warning: " + warning));
      System.out.println(file + " is valid; its hash is " + ConfigHash.of(config));
      return 0;
    } catch (InvalidConfig invalid) {
      invalid
          .problems()
          .forEach(
              problem ->
                  System.err.println(
                      file
                          + ": "
                          + (problem.field().isEmpty() ? "" : problem.field() + ": ")
                          + problem.message()));
      return 1;
    }
  }
}
