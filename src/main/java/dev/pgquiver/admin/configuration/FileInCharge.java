package dev.pgquiver.admin.configuration;

import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Decides when the file in charge is loaded. In a fleet, each appliance has its own copy of the
 * file, and those change one after another. So an appliance loads its file only when that has
 * changed, and never to undo what another has loaded.
 */
final class FileInCharge {
  static final String LOADED = "file";

  private final Path path;
  private final ConfigFileWatch watch;
  private final @Nullable LocalCopy copy;
  private final Journal journal;
  private final Supplier<Config> inForce;
  private final Function<Config, String> digest;

  /** The digest of what the file held when it was last in force. */
  private String loaded;

  private @Nullable Config digested;
  private String lastDigest = "";
  private volatile @Nullable String problem;

  /** {@code copy} is null unless the appliance is in a fleet. */
  FileInCharge(
      Path path,
      @Nullable LocalCopy copy,
      Journal journal,
      Supplier<Config> inForce,
      Function<Config, String> digest) {
    this.path = path;
    this.watch = new ConfigFileWatch(new ConfigFile(path));
    this.copy = copy;
    this.journal = journal;
    this.inForce = inForce;
    this.digest = digest;
    this.loaded = copy == null ? "" : copy.read(LOADED, String.class).orElse("");
  }

  Path path() {
    return path;
  }

  Optional<String> problem() {
    return Optional.ofNullable(problem);
  }

  synchronized boolean isPending() {
    try {
      Config content = watch.now(System.nanoTime());
      return !content.equals(inForce.get()) && !wasLoaded(content);
    } catch (InvalidConfig wrong) {
      return false;
    }
  }

  /** Each of these three gives the file's content to {@code loader} if it should be in force. */
  synchronized void start(Consumer<Config> loader) {
    consider(() -> watch.now(System.nanoTime()), loader);
  }

  synchronized void follow(Consumer<Config> loader) {
    consider(() -> watch.settled(inForce.get(), System.nanoTime()), loader);
  }

  synchronized void reload(Consumer<Config> loader) {
    loaded = "";
    start(loader);
  }

  private boolean wasLoaded(Config content) {
    return copy != null && digestOf(content).equals(loaded);
  }

  private String digestOf(Config content) {
    if (content != digested) {
      lastDigest = digest.apply(content);
      digested = content;
    }
    return lastDigest;
  }

  private void consider(Supplier<@Nullable Config> reading, Consumer<Config> loader) {
    try {
      Config content = reading.get();
      if (content == null) {
        return;
      }
      if (!content.equals(inForce.get())) {
        if (wasLoaded(content)) {
          problem =
              "another appliance has since loaded a file that differs from "
                  + path
                  + "; give all the same, or RELOAD here";
          return;
        }
        loader.accept(content);
      }
      if (copy != null && !wasLoaded(content)) {
        loaded = digestOf(content);
        copy.write(LOADED, loaded);
      }
      problem = null;
    } catch (InvalidConfig | Refusal bad) {
      if (!Objects.equals(bad.getMessage(), problem)) {
        journal.note(
            new Event(
                "file",
                null,
                "config.load",
                null,
                path.toString(),
                Event.Outcome.FAILED,
                "it is not in force: " + bad.getMessage()));
      }
      problem = bad.getMessage();
    }
  }
}
