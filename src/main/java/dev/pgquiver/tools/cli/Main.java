package dev.pgquiver.tools.cli;

import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.protocol.Version;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import io.netty.util.internal.logging.InternalLoggerFactory;
import io.netty.util.internal.logging.JdkLoggerFactory;
import java.security.Security;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.ScopeType;

/** The entry point. */
@Command(
    name = "pgquiver",
    description = "A PostgreSQL connection pooler that speaks QUIC.",
    mixinStandardHelpOptions = true,
    scope = ScopeType.INHERIT,
    versionProvider = Main.VersionLine.class,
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

  static final class VersionLine implements IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"pgquiver " + Version.TEXT};
    }
  }

  public static void main(String[] arguments) {
    // Sampling for leaks costs time on every buffer. The tests switch it on.
    System.getProperties().putIfAbsent("io.netty.leakDetection.level", "disabled");
    // Channel ids never leave the process, so Netty need not search for a hardware address.
    System.getProperties().putIfAbsent("io.netty.machineId", "02:00:00:00:00:01");
    // Spring would reach SLF4J through Log4j's API, and load all of that before the first query.
    System.getProperties()
        .putIfAbsent(
            "org.apache.commons.logging.LogFactory",
            "org.apache.commons.logging.impl.Slf4jLogFactory");
    System.getProperties().putIfAbsent("org.jboss.logging.provider", "slf4j");
    // The host names of backends and of appliances are followed as they change.
    Security.setProperty("networkaddress.cache.ttl", "4");
    Security.setProperty("networkaddress.cache.negative.ttl", "1");
    List<String> settings = Stream.of(arguments).skip(1).toList();
    if (arguments.length > 0
        && arguments[0].equals("serve")
        && settings.stream().allMatch(ServeCommand::isSetting)) {
      // Reading the commands' descriptions would delay the first query by half a second.
      try {
        ServeCommand.serve(settings);
      } catch (SetupException failure) {
        System.exit(report(failure));
      }
    } else {
      System.exit(commands().execute(arguments));
    }
  }

  private static int report(Exception failure) {
    System.err.println("pgquiver: " + failure.getMessage());
    return 1;
  }

  private static CommandLine commands() {
    CommandLine commands =
        new CommandLine(new Main())
            .setExpandAtFiles(false)
            .setCaseInsensitiveEnumValuesAllowed(true);
    commands.registerConverter(
        HostPort.class,
        text -> {
          try {
            return HostPort.parse(text);
          } catch (SetupException wrong) {
            throw new CommandLine.TypeConversionException(wrong.getMessage());
          }
        });
    commands
        .getSubcommands()
        .getOrDefault("serve", commands)
        .setUnmatchedOptionsArePositionalParams(true);
    commands.setParameterExceptionHandler(
        (wrong, given) -> {
          System.err.println(
              "pgquiver: "
                  + wrong.getMessage()
                  + " (see "
                  + wrong.getCommandLine().getCommandSpec().qualifiedName()
                  + " --help)");
          return 2;
        });
    commands.setExecutionExceptionHandler(
        (failure, command, parsed) -> {
          if (!(failure instanceof SetupException
              || failure instanceof InvalidConfig
              || failure instanceof Refusal)) {
            throw failure;
          }
          return report(failure);
        });
    return commands;
  }

  /** Blocks until SIGTERM or Ctrl-C, runs the stop, and ends the process with status 0. */
  static void runUntilSignal(Runnable stop) {
    runUntilSignal(() -> {}, stop);
  }

  /** The same for a signal that may come while {@code start} runs. */
  static void runUntilSignal(Runnable start, Runnable stop) {
    Thread hook =
        new Thread(
            () -> {
              stop.run();
              // Being asked to stop is no failure, but the JVM would report 143.
              Runtime.getRuntime().halt(0);
            });
    Runtime.getRuntime().addShutdownHook(hook);
    try {
      start.run();
    } catch (RuntimeException | Error failure) {
      if (hook.getState() == Thread.State.NEW) {
        Runtime.getRuntime().removeShutdownHook(hook);
        throw failure;
      }
    }
    new Semaphore(0).acquireUninterruptibly();
  }

  /**
   * For commands without Spring: keeps Netty from starting Logback, which takes a third of a
   * second.
   */
  static void useJdkLogging() {
    InternalLoggerFactory.setDefaultFactory(JdkLoggerFactory.INSTANCE);
  }
}
