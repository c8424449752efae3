package dev.pgquiver.tools.cli;

import dev.pgquiver.transport.SetupException;
import picocli.CommandLine;

/** The entry point of pgquiver-edge.jar. */
public final class EdgeMain {
  private EdgeMain() {}

  public static void main(String[] arguments) {
    Launch.setDefaults();
    Launch.useJdkLogging();
    CommandLine edge =
        Launch.commandLine(new EdgeCommand(), SetupException.class::isInstance)
            .setCommandName("pgquiver-edge");
    edge.getCommandSpec().mixinStandardHelpOptions(true).versionProvider(new Launch.VersionLine());
    System.exit(edge.execute(arguments));
  }
}
