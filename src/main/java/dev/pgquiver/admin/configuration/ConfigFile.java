package dev.pgquiver.admin.configuration;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Passwords;
import dev.pgquiver.core.config.Validation;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.BinaryOperator;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A YAML or JSON file that is in charge of the configuration. */
public record ConfigFile(Path path) {
  private static final Pattern REFERENCE = Pattern.compile("\\$\\{(env|file):([^}]+)}");

  /**
   * A password may be {@code ${env:NAME}} or {@code ${file:PATH}}. {@code seen} is told of each
   * file, and what it held.
   */
  Config read(BiConsumer<Path, byte @Nullable []> seen) {
    return read((user, password) -> resolve("the password of " + user, password, seen), seen);
  }

  /**
   * The same away from the appliance, where its secrets may be missing. {@code absent} is told of
   * each that is.
   */
  public Config check(Consumer<String> absent) {
    return read(
        (user, password) -> {
          try {
            return resolve("the password of " + user, password, (file, bytes) -> {});
          } catch (InvalidConfig missing) {
            absent.accept(missing.getMessage());
            return standIn();
          }
        },
        (file, bytes) -> {});
  }

  /** It passes for a password and for a token's hash. */
  private static String standIn() {
    return HexFormat.of().formatHex(Crypto.random(32));
  }

  /**
   * Through the API, a reference would be the password itself, which anyone who has the file knows.
   */
  static void refuseReferences(Config sent) {
    Passwords.all(sent)
        .forEach(
            (whose, password) -> {
              if (REFERENCE.matcher(password).matches()) {
                throw new InvalidConfig(
                    "the password of " + whose.get(1),
                    "is a reference, which only PGQUIVER_CONFIG_FILE can hold; send the password"
                        + " itself, or leave it out to keep the present one");
              }
            });
  }

  /** Takes each reference to stand for the password that is in force. */
  static Config withoutReferences(Config sent, Config inForce) {
    Map<List<String>, String> known = Passwords.all(inForce);
    return Passwords.map(
        sent,
        (pool, user, password) ->
            password != null && REFERENCE.matcher(password).matches()
                ? known.getOrDefault(List.of(pool, user), standIn())
                : password);
  }

  /** Throws with all that is wrong. */
  private Config read(BinaryOperator<String> resolver, BiConsumer<Path, byte @Nullable []> seen) {
    byte[] bytes = bytes(path, "", seen);
    boolean yaml = isYaml();
    List<InvalidConfig.Problem> problems = new ArrayList<>();
    Config config;
    try {
      config =
          yaml ? Documents.readYaml(bytes, Config.class) : Documents.readJson(bytes, Config.class);
    } catch (InvalidConfig unreadable) {
      config = Documents.readAround(bytes, yaml, Config.class, problems);
      if (problems.isEmpty() || problems.get(0).field().isEmpty()) {
        throw unreadable;
      }
    }
    Config resolved =
        Passwords.map(
            requireNonNullElse(config, Config.EMPTY),
            (pool, user, password) -> {
              String given = password == null ? null : resolver.apply(user, password);
              return "".equals(given) && Passwords.isPrevious(pool) ? null : given;
            });
    try {
      Validation.check(resolved);
    } catch (InvalidConfig invalid) {
      List<String> named = problems.stream().map(InvalidConfig.Problem::field).toList();
      invalid.problems().stream()
          .filter(problem -> !named.contains(problem.field()))
          .forEach(problems::add);
    }
    if (!problems.isEmpty()) {
      throw new InvalidConfig(problems);
    }
    return resolved;
  }

  boolean isYaml() {
    return !path.toString().endsWith(".json");
  }

  private String resolve(String field, String password, BiConsumer<Path, byte @Nullable []> seen) {
    Matcher reference = REFERENCE.matcher(password);
    if (!reference.matches()) {
      return password;
    }
    String name = reference.group(2);
    if (reference.group(1).equals("file")) {
      return new String(bytes(path.resolveSibling(name), field, seen), UTF_8)
          .replaceFirst("[\r\n]+$", "");
    }
    String value = System.getenv(name);
    if (value == null) {
      throw new InvalidConfig(field, "the variable " + name + " is not set");
    }
    return value;
  }

  private static byte[] bytes(Path file, String field, BiConsumer<Path, byte @Nullable []> seen) {
    byte[] bytes = null;
    try {
      bytes = bytes(file, field);
      return bytes;
    } finally {
      seen.accept(file, bytes);
    }
  }

  static byte[] bytes(Path file, String field) {
    try (InputStream in = Files.newInputStream(file)) {
      byte[] bytes = in.readNBytes(Documents.MAX_BYTES + 1);
      if (bytes.length > Documents.MAX_BYTES) {
        throw new InvalidConfig(field, file + " is over " + (Documents.MAX_BYTES >> 20) + " MB");
      }
      return bytes;
    } catch (IOException unreadable) {
      throw new InvalidConfig(
          field, "cannot read " + file + "; check the path and its permissions");
    }
  }
}
