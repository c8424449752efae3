package dev.pgquiver.admin.store;

import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.PrivateFiles;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.springframework.stereotype.Component;
import org.springframework.util.FileSystemUtils;

/**
 * A backup is a zip file of the data directory: the database, the secret key if it is kept there,
 * and the CA.
 */
@Component
public class Backups {
  private static final List<String> FILES = List.of("secret.key", "tls/ca.key", "tls/ca.crt");
  private static final int MAX_FILE = 1 << 30;

  private final Store store;
  private final DataDirectory directory;

  Backups(Store store, DataDirectory directory) {
    this.store = store;
    this.directory = directory;
  }

  public void write(OutputStream out) throws IOException {
    Path scratch = Files.createTempDirectory("pgquiver-backup");
    try {
      store.copyTo(scratch.resolve("database.zip"));
      try (ZipFile copy = new ZipFile(scratch.resolve("database.zip").toFile());
          ZipOutputStream zip = new ZipOutputStream(out)) {
        zip.putNextEntry(new ZipEntry(DataDirectory.DATABASE));
        copy.getInputStream(copy.getEntry(DataDirectory.DATABASE)).transferTo(zip);
        for (String name : FILES) {
          if (!Files.exists(directory.path().resolve(name))) {
            continue;
          }
          zip.putNextEntry(new ZipEntry(name));
          Files.copy(directory.path().resolve(name), zip);
        }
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
