package dev.pgquiver.tools.cli;

import dev.pgquiver.core.protocol.Version;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import io.netty.util.internal.logging.InternalLoggerFactory;
import io.netty.util.internal.logging.JdkLoggerFactory;
import java.security.Security;
import java.util.concurrent.Semaphore;
import java.util.function.Predicate;
import picocli.CommandLine;
import picocli.CommandLine.IVersionProvider;

/**
 * How a command's process starts, reports a failure and ends. It needs nothing of the appliance.
 */
final class Launch {
  private Launch() {}

  static final class VersionLine implements IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"pgquiver " + Version.TEXT};
    }
  }

  /** Call it before Netty is loaded. */
  static void setDefaults() {
    // Sampling for leaks costs time on every buffer. The tests switch it on.
    System.getProperties().putIfAbsent("io.netty.leakDetection.level", "disabled");
    // So does asking whether Flight Recorder wants to hear of it.
    System.getProperties().putIfAbsent("io.netty.jfr.enabled", "false");
    // Channel ids never leave the process, so Netty need not search for a hardware address.
    System.getProperties().putIfAbsent("io.netty.machineId", "02:00:00:00:00:01");
    // The host names of backends and of appliances are followed as they change.
    Security.setProperty("networkaddress.cache.ttl", "4");
    Security.setProperty("networkaddress.cache.negative.ttl", "1");
  }

  /** A failure that {@code isExplained} gets one line, and any other its stack trace. */
  static CommandLine commandLine(Object command, Predicate<Exception> isExplained) {
    return new CommandLine(command)
        .setExpandAtFiles(false)
        .setCaseInsensitiveEnumValuesAllowed(true)
        .registerConverter(HostPort.class, Launch::hostPort)
        .setParameterExceptionHandler(
            (wrong, given) -> {
              String name = wrong.getCommandLine().getCommandSpec().qualifiedName();
              System.err.println("pgquiver: " + wrong.getMessage() + " (see " + name + " --help)");
              return 2;
            })
        .setExecutionExceptionHandler(
            (failure, failed, parsed) -> {
              if (!isExplained.test(failure)) {
                throw failure;
              }
              return report(failure);
            });
  }

  private static HostPort hostPort(String text) {
    try {
      return HostPort.parse(text);
    } catch (SetupException wrong) {
      throw new CommandLine.TypeConversionException(wrong.getMessage());
    }
  }

  /** Returns the exit status. */
  static int report(Exception failure) {
    System.err.println("pgquiver: " + failure.getMessage());
    return 1;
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
