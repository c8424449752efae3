package dev.pgquiver.tools.cli;

import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.transport.SetupException;
import java.util.List;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ScopeType;

/** The entry point. */
@Command(
    name = "pgquiver",
    description = "A PostgreSQL connection pooler that speaks QUIC.",
    mixinStandardHelpOptions = true,
    scope = ScopeType.INHERIT,
    versionProvider = Launch.VersionLine.class,
    subcommands = {
      DemoCommand.class,
      ServeCommand.class,
      EdgeCommand.class,
      BenchCommand.class,
      ImportCommand.class,
      CheckCommand.class,
      RestoreCommand.class,
      ResetPasswordCommand.class,
      HealthCommand.class
    })
public final class Main {
  private Main() {}

  public static void main(String[] arguments) {
    Launch.setDefaults();
    // Spring would reach SLF4J through Log4j's API, and load all of that before the first query.
    System.getProperties()
        .putIfAbsent(
            "org.apache.commons.logging.LogFactory",
            "org.apache.commons.logging.impl.Slf4jLogFactory");
    System.getProperties().putIfAbsent("org.jboss.logging.provider", "slf4j");
    List<String> settings = Stream.of(arguments).skip(1).toList();
    if (arguments.length > 0
        && arguments[0].equals("serve")
        && settings.stream().allMatch(ServeCommand::isSetting)) {
      // Reading the commands' descriptions would delay the first query by half a second.
      try {
        ServeCommand.serve(settings);
      } catch (SetupException failure) {
        System.exit(Launch.report(failure));
      }
    } else {
      System.exit(commands().execute(arguments));
    }
  }

  private static CommandLine commands() {
    CommandLine commands =
        Launch.commandLine(
            new Main(),
            failure ->
                failure instanceof SetupException
                    || failure instanceof InvalidConfig
                    || failure instanceof Refusal);
    commands
        .getSubcommands()
        .getOrDefault("serve", commands)
        .setUnmatchedOptionsArePositionalParams(true);
    return commands;
  }
}
