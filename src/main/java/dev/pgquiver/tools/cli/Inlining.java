package dev.pgquiver.tools.cli;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.management.JMException;

/**
 * Keeps HotSpot from copying the large steps of a query's path into each of their callers. It then
 * compiles each once, and a branch that is taken for the first time discards one of them rather
 * than all. That halves the compiler's work under load, and the code is as fast. Small accessors
 * stay off the list, since calls to them cost more than they save. Code that is busy only during
 * the start is not optimised at all, or queries would queue behind it.
 */
final class Inlining {
  private Inlining() {}

  /** A jar cannot carry JVM options, so this asks the running JVM, from a thread of its own. */
  static void limit() {
    Thread thread = new Thread(Inlining::addDirectives, "pgquiver-inlining");
    thread.setDaemon(true);
    thread.start();
  }

  private static void addDirectives() {
    try (InputStream directives =
        requireNonNull(Inlining.class.getResourceAsStream("/compiler-directives.json"))) {
      Path file = Files.write(Files.createTempFile("pgquiver", ".json"), directives.readAllBytes());
      try {
        DiagnosticCommands.run("compilerDirectivesAdd", '"' + file.toString() + '"');
      } finally {
        Files.delete(file);
      }
    } catch (IOException | JMException unavailable) {
      // Another kind of JVM, or no temporary directory: warming up only takes longer.
    }
  }
}
