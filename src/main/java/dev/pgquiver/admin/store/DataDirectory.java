package dev.pgquiver.admin.store;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.PrivateFiles;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The data directory, locked against a second process. Nothing in it is written until it is known
 * to be sound.
 */
public final class DataDirectory implements AutoCloseable {
  static final String DATABASE = "pgquiver.mv.db";

  /**
   * Names the last acknowledged revision, since H2 silently opens a damaged file at an older state.
   */
  private static final String MARK = "revision";

  private final Path path;
  private final FileChannel lock;
  private final Vault vault;
  private final boolean keepsKey;

  /** {@code secretKey} is the operator's, or null for one that is kept in the directory. */
  public DataDirectory(Path path, @Nullable String secretKey) {
    this.path = path.toAbsolutePath().normalize();
    this.keepsKey = secretKey == null;
    if (this.path.toString().contains(";")) {
      throw new SetupException("the data directory's path holds a semicolon; choose another");
    }
    try {
      if (!Files.isDirectory(this.path)) {
        PrivateFiles.permit(Files.createDirectories(this.path), "rwx--x--x");
      }
      lock =
          FileChannel.open(
              this.path.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    } catch (IOException failure) {
      throw unusable(failure);
    }
    try {
      if (!tryLock()) {
        throw new SetupException(
            "another pgquiver is using the data directory "
                + this.path
                + "; stop it or give this one its own");
      }
      vault = new Vault(secretKey != null ? secretKey : keptKey());

    } catch (IOException | SetupException failure) {
      close();
      throw failure instanceof SetupException known ? known : unusable(failure);
    }
  }

  private boolean tryLock() throws IOException {
    try {
      return lock.tryLock() != null;
    } catch (OverlappingFileLockException ownProcess) {
      return false;
    }
  }

  private SetupException unusable(Exception failure) {
    return new SetupException(
        "cannot use the data directory "
            + path
            + " ("
            + failure
            + "); check its permissions and free space",
        failure);
  }

  private String keptKey() throws IOException {
    Path file = path.resolve("secret.key");
    if (!Files.exists(file)) {
      if (Files.exists(database())) {
        throw new SetupException(
            "the key of " + path + " is missing; set PGQUIVER_SECRET_KEY, or put secret.key back");
      }
      PrivateFiles.write(file, (Crypto.token(32) + "\n").getBytes(US_ASCII));
    }
    return new String(Files.readAllBytes(file), ISO_8859_1).strip();
  }

  /** The last revision that an H2 store here has acknowledged; -1 if there has been none. */
  public long acknowledged() {
    try {
      Path mark = path.resolve(MARK);
      String text = Files.exists(mark) ? Files.readString(mark, ISO_8859_1).strip() : "";
      return text.matches("\\d{1,18}") ? Long.parseLong(text) : -1;
    } catch (IOException failure) {
      throw unusable(failure);
    }
  }

  /** Looks at its H2 store read-only, so that one which is unfit stays as it was found. */
  public StoreProbe inspectStore() {
    try {
      if (Files.exists(database()) && Files.size(database()) > 0) {
        return inspect(StoreAddress.readOnly(path), acknowledged());
      }
      if (acknowledged() >= 0) {
        throw damaged("it is missing or empty");
      }
      // H2 would create it readable by all.
      PrivateFiles.write(database(), new byte[0]);
      return new StoreProbe(0, Map.of(), "");
    } catch (IOException failure) {
      throw unusable(failure);
    }
  }

  private StoreProbe inspect(StoreAddress address, long acknowledged) {
    try (Connection connection = address.source().getConnection();
        Statement query = connection.createStatement()) {
      StoreProbe probe = StoreProbe.of(connection, vault).requireKnown(address);
      if (acknowledged < 0 && probe.schema() == 0) {
        return probe;
      }
      // The sum makes H2 read the pages that hold the configuration.
      ResultSet row =
          query.executeQuery(
              "SELECT (SELECT coalesce(max(id), 0) FROM revision), (SELECT sum(length(document))"
                  + " FROM "
                  + (probe.schema() < 5 ? "pool)" : "config_part WHERE removed_in IS NULL)"));
      row.next();
      if (row.getLong(1) < acknowledged) {
        throw damaged(
            "it ends at revision "
                + row.getLong(1)
                + " of "
                + acknowledged
                + ", which deleting "
                + path.resolve(MARK)
                + " accepts");
      }
      return probe;
    } catch (SQLException unreadable) {
      throw damaged("H2 error " + unreadable.getErrorCode());
    }
  }

  private SetupException damaged(String detail) {
    return new SetupException(
        database()
            + " is damaged ("
            + detail
            + "); nothing was changed, so keep a copy and restore a backup");
  }

  /** Best effort: a mark that lags only makes the check at the next start weaker. */
  public void markRevision(long revision) {
    try {
      PrivateFiles.write(path.resolve(MARK), (revision + "\n").getBytes(US_ASCII));
    } catch (IOException failure) {
      LoggerFactory.getLogger(DataDirectory.class)
          .warn("Cannot write to {}: {}", path, failure.getMessage());
    }
  }

  /** Whether the secret key is the one in {@code secret.key}. */
  boolean keepsKey() {
    return keepsKey;
  }

  private Path database() {
    return path.resolve(DATABASE);
  }

  public Path path() {
    return path;
  }

  public Vault vault() {
    return vault;
  }

  @Override
  public void close() {
    try {
      lock.close();
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
