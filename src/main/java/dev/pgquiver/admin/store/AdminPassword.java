package dev.pgquiver.admin.store;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.config.AccountConfig;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.transport.SetupException;
import java.nio.file.Files;
import java.nio.file.Path;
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
    if (!Files.exists(dataDirectory.resolve(DataDirectory.DATABASE))
        && !Files.exists(dataDirectory.resolve(LocalCopy.DIRECTORY))) {
      throw new SetupException(
          dataDirectory + " is no pgquiver data directory; give the right one with --data-dir");
    }
    try (DataDirectory directory = new DataDirectory(dataDirectory, secretKey)) {
      new LocalCopy(directory).requireNoFleet();
      directory.inspectStore();
      reset(StoreAddress.inDirectory(directory.path()), directory.vault(), password);
    }
  }

  /** Sets it in the store of a fleet, whose appliances follow within a second. */
  public static void reset(StoreAddress address, String secretKey, String password) {
    Vault vault = new Vault(secretKey);
    if (StoreProbe.of(address, vault).schema() == 0) {
      throw new SetupException(address.name() + " is empty; check " + StoreAddress.URL);
    }
    reset(address, vault, password);
  }

  private static void reset(StoreAddress address, Vault vault, String password) {
    try (Store store = new Store(address, vault)) {
      store.open();
      SnapshotStore snapshots = new SnapshotStore(store);
      Snapshot base = snapshots.load(null);
      if (snapshots.save(base, base.withAdmin(verifierOf(password).format()), null).isEmpty()) {
        throw new SetupException("someone else has just changed the store; try again");
      }
    }
  }
}
