package dev.pgquiver.core.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The files that a configuration may name. Only the appliance's own settings say which, or an admin
 * could have any file sent to a server as a password.
 *
 * @param allowed files and directories
 */
public record SecretFiles(List<Path> allowed) {
  public static final SecretFiles NONE = new SecretFiles(List.of());
  private static final int MAX_PASSWORD_BYTES = 16 * 1024;
  private static final String FORBIDDEN =
      "is not within PGQUIVER_SECRET_FILES; add it there, and restart the appliance";

  public SecretFiles {
    allowed = allowed.stream().map(path -> path.toAbsolutePath().normalize()).toList();
  }

  /** Refuses a forbidden file that {@code next} names and {@code current} does not. */
  public void check(Config current, Config next) {
    Set<String> known = Set.copyOf(named(current).values());
    List<InvalidConfig.Problem> problems =
        named(next).entrySet().stream()
            .filter(file -> !known.contains(file.getValue()) && !admits(file.getValue()))
            .map(file -> new InvalidConfig.Problem(file.getKey(), FORBIDDEN))
            .toList();
    if (!problems.isEmpty()) {
      throw new InvalidConfig(problems);
    }
  }

  /** By their fields. */
  private static Map<String, String> named(Config config) {
    Map<String, String> files = new TreeMap<>();
    BiConsumer<String, @Nullable String> add =
        (field, file) -> files.compute(field, (key, none) -> file);
    config
        .pools()
        .forEach(
            (name, pool) -> {
              String at = "pools." + name + ".";
              for (int i = 0; i < pool.users().size(); i++) {
                add.accept(
                    at + "users[" + i + "].serverPasswordFile",
                    pool.users().get(i).serverPasswordFile());
              }
              Map.of("backends[", pool.backends(), "mirrors[", pool.mirrors())
                  .forEach(
                      (list, backends) -> {
                        for (int i = 0; i < backends.size(); i++) {
                          add.accept(
                              at + list + i + "].sslCertFile", backends.get(i).sslCertFile());
                          add.accept(at + list + i + "].sslKeyFile", backends.get(i).sslKeyFile());
                        }
                      });
            });
    return files;
  }

  private boolean admits(String name) {
    try {
      return allowed.stream().anyMatch(Path.of(name).toAbsolutePath().normalize()::startsWith);
    } catch (InvalidPathException impossibleName) {
      return false;
    }
  }

  /**
   * Where the file is, with its links followed. Throws a {@link PgException} if it may not be read.
   */
  public Path locate(String name) {
    try {
      if (admits(name)) {
        Path real = Path.of(name).toRealPath();
        for (Path root : allowed) {
          if (Files.exists(root)
              && real.startsWith(root.toRealPath())
              && Files.isRegularFile(real)) {
            return real;
          }
        }
      }
      throw unusable(
          name,
          admits(name)
              ? "is no plain file, or a link that leads out of PGQUIVER_SECRET_FILES"
              : FORBIDDEN);
    } catch (IOException missing) {
      throw unreadable(name);
    }
  }

  /** It blocks, and throws a {@link PgException} that never quotes the file. */
  public String password(String name) {
    try (InputStream in = Files.newInputStream(locate(name))) {
      String text =
          new String(in.readNBytes(MAX_PASSWORD_BYTES + 8), UTF_8)
              .replaceAll("^\uFEFF|[\r\n]+$", "");
      if (text.isEmpty()
          || text.getBytes(UTF_8).length > MAX_PASSWORD_BYTES
          || text.indexOf('\0') >= 0) {
        throw unusable(
            name, "must hold a password of 1 to " + MAX_PASSWORD_BYTES + " bytes of UTF-8");
      }
      return text;
    } catch (IOException denied) {
      throw unreadable(name);
    }
  }

  private static PgException unreadable(String name) {
    return unusable(name, "cannot be read; check the path and its permissions");
  }

  private static PgException unusable(String name, String why) {
    return new PgException(PgError.NOT_AUTHORIZED, "the file " + name + " " + why);
  }
}
