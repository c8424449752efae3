package dev.pgquiver.tools.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.config.Documents;
import dev.pgquiver.tools.migrate.Importer;
import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "import",
    description =
        "Print the configuration document for a pgbouncer.ini or pgcat.toml, with its passwords."
            + " What does not carry over goes to standard error.")
final class ImportCommand implements Runnable {
  @Parameters(paramLabel = "FILE")
  Path file = Path.of("");

  @Override
  public void run() {
    Importer.Result result = Importer.fromDisk(file);
    result.notes().forEach(System.err::println);
    System.out.writeBytes((Documents.write(result.toConfig()) + "\n").getBytes(UTF_8));
    System.out.flush();
  }
}
