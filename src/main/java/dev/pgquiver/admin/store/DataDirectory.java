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
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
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

  /** {@code secretKey} is the operator's, or null for one that is kept in the directory. */
  public DataDirectory(Path path, @Nullable String secretKey) {
    this.path = path.toAbsolutePath().normalize();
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
      verify();
      // H2 would create it readable by all.
      if (!Files.exists(database())) {
        PrivateFiles.write(database(), new byte[0]);
      }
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

  /** Opens the database read-only, so that a damaged one stays as it was found. */
  private void verify() throws IOException {
    Path mark = path.resolve(MARK);
    String acknowledged = Files.exists(mark) ? Files.readString(mark, ISO_8859_1).strip() : "";
    boolean written = acknowledged.matches("\\d{1,18}");
    if (!Files.exists(database()) || Files.size(database()) == 0) {
      if (written) {
        throw damaged("it is missing or empty");
      }
      return;
    }
    try (Connection connection =
            DriverManager.getConnection(jdbcUrl() + ";ACCESS_MODE_DATA=r", "sa", "");
        Statement query = connection.createStatement()) {
      if (!written && !connection.getMetaData().getTables(null, null, "SETTING", null).next()) {
        return;
      }
      ResultSet row =
          query.executeQuery(
              "SELECT (SELECT content FROM setting WHERE name = 'admin'), (SELECT coalesce(max(id),"
                  + " 0) FROM revision), (SELECT sum(length(document)) FROM pool)");
      row.next();
      if (written && row.getLong(2) < Long.parseLong(acknowledged)) {
        throw damaged(
            "it ends at revision "
                + row.getLong(2)
                + " of "
                + acknowledged
                + ", which deleting "
                + mark
                + " accepts");
      }
      if (row.getString(1) != null) {
        vault.open(row.getString(1));
      }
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
  void markRevision(long revision) {
    try {
      PrivateFiles.write(path.resolve(MARK), (revision + "\n").getBytes(US_ASCII));
    } catch (IOException failure) {
      LoggerFactory.getLogger(DataDirectory.class)
          .warn("Cannot write to {}: {}", path, failure.getMessage());
    }
  }

  /** H2 otherwise acknowledges a commit before writing it. */
  public String jdbcUrl() {
    return "jdbc:h2:file:"
        + path.resolve("pgquiver")
        + ";WRITE_DELAY=0;DB_CLOSE_ON_EXIT=FALSE;TRACE_LEVEL_FILE=0;CACHE_SIZE=2048";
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
