package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.PrivateFiles;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.springframework.stereotype.Component;
import org.springframework.util.FileSystemUtils;

/**
 * A backup is a zip file of a data directory, wherever the store and the authority are kept: an H2
 * store, the CA, and the secret key if the appliance keeps that.
 */
@Component
public class Backups {
  private static final List<String> FILES = List.of("secret.key", "tls/ca.key", "tls/ca.crt");
  private static final int MAX_FILE = 1 << 30;

  private final Store store;
  private final DataDirectory directory;

  private final Path authority;

  Backups(Store store, DataDirectory directory, Engine engine) {
    this.authority = requireNonNull(engine.settings().tls().directory());
    this.store = store;
    this.directory = directory;
  }

  public void write(OutputStream out) throws IOException {
    store.openOrRefuse();
    store.requireOwn();
    Path scratch = Files.createTempDirectory("pgquiver-backup");
    try (ZipOutputStream zip = new ZipOutputStream(out)) {
      try (Store copy = new Store(StoreAddress.inDirectory(scratch), store.vault)) {
        copy.open();
        StoreCopy.copy(store, copy, null);
      }
      Map<String, Path> files = new TreeMap<>();
      files.put(DataDirectory.DATABASE, scratch.resolve(DataDirectory.DATABASE));
      files.put("tls/ca.crt", authority.resolve("ca.crt"));
      files.put("tls/ca.key", authority.resolve("ca.key"));
      if (directory.keepsKey()) {
        files.put("secret.key", directory.path().resolve("secret.key"));
      }
      for (Map.Entry<String, Path> file : files.entrySet()) {
        zip.putNextEntry(new ZipEntry(file.getKey()));
        Files.copy(file.getValue(), zip);
      }
    } finally {
      FileSystemUtils.deleteRecursively(scratch);
    }
  }

  /**
   * Fills a fleet's store that holds no data yet. Returns whether the backup had an authority.
   *
   * @param secretKey the fleet's, and the backup's too unless that holds its own
   */
  public static boolean restore(Path backup, StoreAddress target, String secretKey)
      throws IOException {
    Vault vault = new Vault(secretKey);
    if (!StoreProbe.of(target, vault).requireKnown(target).settings().isEmpty()) {
      throw new SetupException(
          target.name()
              + " is in use; restore into another database, or stop its appliances and drop its"
              + " schema "
              + StoreAddress.SCHEMA);
    }
    Path scratch = Files.createTempDirectory("pgquiver-restore");
    try {
      restore(backup, scratch);
      try (DataDirectory unpacked =
              new DataDirectory(
                  scratch, Files.exists(scratch.resolve("secret.key")) ? null : secretKey);
          Store from = new Store(StoreAddress.inDirectory(scratch), unpacked.vault());
          Store to = new Store(target, vault)) {
        unpacked.inspectStore();
        from.open();
        to.open();
        Optional<AuthorityFiles> authority = AuthorityFiles.in(scratch.resolve("tls"));
        StoreCopy.copy(from, to, authority.orElse(null));
        new SnapshotStore(to).version(StoreVersion.newStamp());
        return authority.isPresent();
      }
    } finally {
      FileSystemUtils.deleteRecursively(scratch);
    }
  }

  /** Fills a directory that holds no data yet, so that nothing can be lost. */
  public static void restore(Path backup, Path target) {
    Map<String, byte[]> contents = new LinkedHashMap<>();
    try (ZipFile zip = new ZipFile(backup.toFile())) {
      for (String name :
          Stream.concat(FILES.stream(), Stream.of(DataDirectory.DATABASE)).toList()) {
        if (Files.exists(target.resolve(name))) {
          throw new SetupException(
              target
                  + " already holds "
                  + name
                  + "; move that directory away, or restore into a new one");
        }
        ZipEntry entry = zip.getEntry(name);
        if (entry == null) {
          continue;
        }
        CheckedInputStream in = new CheckedInputStream(zip.getInputStream(entry), new CRC32());
        contents.put(name, in.readNBytes(MAX_FILE));
        if (in.getChecksum().getValue() != entry.getCrc()) {
          throw new IOException("the checksum of " + name + " is wrong");
        }
      }
      if (!contents.containsKey(DataDirectory.DATABASE)) {
        throw new IOException("it holds no database");
      }
      for (Map.Entry<String, byte[]> file : contents.entrySet()) {
        PrivateFiles.write(target.resolve(file.getKey()), file.getValue());
      }
      if (contents.containsKey("tls/ca.crt")) {
        PrivateFiles.permit(target.resolve("tls/ca.crt"), "rw-r--r--");
      }
    } catch (IOException failure) {
      throw new SetupException(
          "cannot restore "
              + backup
              + " ("
              + failure.getMessage()
              + "); give a zip file from GET /api/v1/backup, and a writable directory",
          failure);
    }
  }
}
