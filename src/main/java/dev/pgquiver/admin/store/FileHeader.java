package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import org.h2.engine.SessionLocal;
import org.h2.jdbc.JdbcConnection;
import org.h2.mvstore.MVStore;
import org.h2.mvstore.MVStoreException;
import org.h2.mvstore.RandomAccessStore;
import org.springframework.util.ReflectionUtils;

/**
 * Makes H2's file say where its latest commit is. Once H2 reuses space in the file, it leaves the
 * header behind, and after a crash it then misses commits that had been synced. It has no public
 * way to write the header.
 */
final class FileHeader {
  private static final Method WRITE =
      requireNonNull(ReflectionUtils.findMethod(RandomAccessStore.class, "writeStoreHeader"));

  static {
    WRITE.setAccessible(true);
  }

  private FileHeader() {}

  /** Puts the latest commit on the disk, and then the header. */
  static void sync(Connection connection) throws SQLException {
    try (Statement checkpoint = connection.createStatement()) {
      checkpoint.execute("CHECKPOINT SYNC");
    }
    MVStore store =
        ((SessionLocal) connection.unwrap(JdbcConnection.class).getSession())
            .getDatabase()
            .getStore()
            .getMvStore();
    try {
      store.executeFilestoreOperation(
          () -> ReflectionUtils.invokeMethod(WRITE, store.getFileStore()));
      store.sync();
    } catch (MVStoreException failure) {
      throw new SQLException(failure);
    }
  }
}
