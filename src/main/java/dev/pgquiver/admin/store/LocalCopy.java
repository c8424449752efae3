package dev.pgquiver.admin.store;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.PrivateFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What an appliance needs to serve before its store answers, as encrypted files in its data
 * directory.
 */
public final class LocalCopy {
  private static final Logger LOG = LoggerFactory.getLogger(LocalCopy.class);

  /** Only an appliance in a fleet has this file. */
  public static final String MEMBERS = "members";

  static final String DIRECTORY = "copy";

  private final Path directory;
  private final Vault vault;
  private final Set<String> failing = ConcurrentHashMap.newKeySet();

  public LocalCopy(DataDirectory data) {
    this.directory = data.path().resolve(DIRECTORY);
    this.vault = data.vault();
  }

  public boolean has(String name) {
    return Files.exists(directory.resolve(name));
  }

  /** An H2 file that is left from before it joined a fleet is out of date. */
  public void requireNoFleet() {
    if (has(MEMBERS)) {
      throw new SetupException(
          directory.getParent()
              + " is the data directory of an appliance in a fleet; set "
              + StoreAddress.URL
              + ", or restore a backup into a new directory");
    }
  }

  /** Deletes the files whose names pass the test. One that stays does no harm. */
  public void delete(Predicate<String> chosen) {
    Stream.ofNullable(directory.toFile().listFiles((parent, name) -> chosen.test(name)))
        .flatMap(Arrays::stream)
        .forEach(java.io.File::delete);
  }

  /** Empty if it is missing, damaged, or of another key or release. The store then has to say. */
  public <T> Optional<T> read(String name, Class<T> type) {
    try {
      return Optional.of(
          Store.parse(vault.open(Files.readString(directory.resolve(name), ISO_8859_1)), type));
    } catch (IOException | SetupException | InvalidConfig unusable) {
      return Optional.empty();
    }
  }

  /** Returns false if it cannot be written, which must not keep pools from serving. */
  public boolean write(String name, Object value) {
    try {
      PrivateFiles.write(
          directory.resolve(name), vault.seal(Store.json(value)).getBytes(ISO_8859_1));
      failing.remove(name);
      return true;
    } catch (IOException failure) {
      if (failing.add(name)) {
        LOG.warn("Cannot write to {}: {}", directory, failure.getMessage());
      }
      return false;
    }
  }

  /** Why a restart would not find all that is in force. */
  public Optional<String> problem() {
    return Optional.of("cannot write to " + directory + "; check its permissions and free space")
        .filter(text -> !failing.isEmpty());
  }
}
