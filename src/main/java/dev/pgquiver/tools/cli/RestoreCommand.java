package dev.pgquiver.tools.cli;

import dev.pgquiver.admin.store.Backups;
import dev.pgquiver.admin.store.StoreAddress;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "restore",
    description =
        "Fill a new data directory from a backup or, with PGQUIVER_STORE_URL set, the empty store"
            + " of a fleet.")
final class RestoreCommand implements Callable<Integer> {
  @Parameters(paramLabel = "BACKUP", description = "A zip file from GET /api/v1/backup.")
  Path backup = Path.of("");

  @CommandLine.Mixin StoreOptions store = new StoreOptions();

  @Override
  public Integer call() throws IOException {
    StoreAddress fleet = store.fleet().orElse(null);
    boolean hasAuthority;
    if (fleet == null) {
      Backups.restore(backup, store.directory);
      hasAuthority = Files.exists(store.directory.resolve("tls/ca.crt"));
    } else {
      hasAuthority = Backups.restore(backup, fleet, store.fleetKey());
    }
    System.out.println("Restored into " + (fleet == null ? store.directory : fleet.name()));
    if (!hasAuthority) {
      System.out.println(
          "The backup holds no authority. Start with PGQUIVER_TLS_DIRECTORY as before, or edges"
              + " will need the new ca.crt.");
    }
    return 0;
  }
}
