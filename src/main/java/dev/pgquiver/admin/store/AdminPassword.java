package dev.pgquiver.admin.store;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.config.AccountConfig;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.transport.SetupException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** An account's password is kept as a SCRAM verifier, which serves both HTTP and the console. */
public final class AdminPassword {
  private static final int MIN_LENGTH = AccountConfig.MIN_PASSWORD;
  private static final int MAX_LENGTH = 1_024;

  private AdminPassword() {}

  public static String generate() {
    return HexFormat.of().formatHex(Crypto.random(12));
  }

  public static ScramVerifier verifierOf(String password) {
    return ScramVerifier.derive(password, Crypto.random(16), ScramVerifier.DEFAULT_ITERATIONS)
        .verifier();
  }

  public static String checked(String password) {
    if (password.length() < MIN_LENGTH || password.length() > MAX_LENGTH) {
      throw new InvalidConfig(
          "password", "must have " + MIN_LENGTH + " to " + MAX_LENGTH + " characters");
    }
    return password;
  }

  /** Sets it in the data directory of an appliance that is stopped. */
  public static void reset(Path dataDirectory, @Nullable String secretKey, String password) {
    if (!Files.exists(dataDirectory.resolve(DataDirectory.DATABASE))) {
      throw new SetupException(
          dataDirectory + " is no pgquiver data directory; give the right one with --data-dir");
    }
    try (DataDirectory directory = new DataDirectory(dataDirectory, secretKey);
        Connection connection = DriverManager.getConnection(directory.jdbcUrl(), "sa", "");
        PreparedStatement update =
            connection.prepareStatement("MERGE INTO setting (name, content) VALUES ('admin', ?)")) {
      update.setString(1, directory.vault().seal(verifierOf(password).format()));
      update.executeUpdate();
    } catch (SQLException failure) {
      throw new SetupException(
          "cannot write to "
              + dataDirectory
              + " (H2 error "
              + failure.getErrorCode()
              + "); check its permissions and free space",
          failure);
    }
  }
}
