package dev.pgquiver.admin.configuration;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Passwords;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Follows the file in charge and the secrets that it names, and waits for their writer to finish.
 * The start of a YAML file is often valid, and would drop the pools that come later.
 */
final class ConfigFileWatch {
  private static final long QUIET_NANOS = MILLISECONDS.toNanos(900);
  private static final long QUIET_IF_CUT_SHORT_NANOS = SECONDS.toNanos(5);

  private final ConfigFile file;

  /** Empty for one that cannot be read. */
  private final Map<Path, Optional<ByteBuffer>> contents = new HashMap<>();

  private @Nullable Config config;
  private @Nullable InvalidConfig problem;
  private long changedAt;

  /** What the file held when it was last given out. */
  private byte[] accepted = {};

  ConfigFileWatch(ConfigFile file) {
    this.file = file;
  }

  /** Reads now, and waits for nobody. Throws if the file is wrong. */
  Config now(long now) {
    read(now);
    return outcome();
  }

  /** Null while the files may still be changing. Throws if they have settled, and are wrong. */
  @Nullable Config settled(Config inForce, long now) {
    if (contents.isEmpty()
        || contents.entrySet().stream()
            .anyMatch(each -> !each.getValue().equals(contentOf(each.getKey())))) {
      read(now);
    }
    long quiet = now - changedAt;
    return quiet < QUIET_NANOS || (quiet < QUIET_IF_CUT_SHORT_NANOS && looksCutShort(inForce))
        ? null
        : outcome();
  }

  private void read(long now) {
    contents.clear();
    changedAt = now;
    try {
      config =
          file.read(
              (path, bytes) ->
                  contents.put(path, Optional.ofNullable(bytes).map(ByteBuffer::wrap)));
      problem = null;
    } catch (InvalidConfig wrong) {
      config = null;
      problem = wrong;
    }
  }

  private static Optional<ByteBuffer> contentOf(Path path) {
    try {
      return Optional.of(ByteBuffer.wrap(ConfigFile.bytes(path, "")));
    } catch (InvalidConfig unreadable) {
      return Optional.empty();
    }
  }

  private byte[] text() {
    return contents
        .getOrDefault(file.path(), Optional.empty())
        .map(ByteBuffer::array)
        .orElse(new byte[0]);
  }

  private Config outcome() {
    if (problem != null) {
      throw problem;
    }
    accepted = text();
    return requireNonNull(config);
  }

  private boolean looksCutShort(Config inForce) {
    Config next = config;
    byte[] text = text();
    // Half of a JSON document does not parse.
    if (next == null || !file.isYaml() || text.length == 0 || Arrays.equals(text, accepted)) {
      return false;
    }
    return text[text.length - 1] != '\n'
        || lines(text) < lines(accepted)
        || !Passwords.all(next).keySet().containsAll(Passwords.all(inForce).keySet())
        || !next.pools().keySet().containsAll(inForce.pools().keySet());
  }

  private static long lines(byte[] text) {
    return IntStream.range(0, text.length).filter(at -> text[at] == '\n').count();
  }
}
