package dev.pgquiver.tools.cli;

import dev.pgquiver.admin.store.Backups;
import java.nio.file.Path;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(name = "restore", description = "Fill a new data directory from a backup.")
final class RestoreCommand implements Runnable {
  @Parameters(paramLabel = "BACKUP", description = "A zip file from GET /api/v1/backup.")
  Path backup = Path.of("");

  @CommandLine.Mixin DataDirectoryOption directory = new DataDirectoryOption();

  @Override
  public void run() {
    Backups.restore(backup, directory.path);
    System.out.println("Restored into " + directory.path);
  }
}
