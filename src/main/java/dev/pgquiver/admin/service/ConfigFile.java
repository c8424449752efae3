package dev.pgquiver.admin.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.config.Config;
import dev.pgquiver.config.Documents;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.config.Passwords;
import dev.pgquiver.config.Validation;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A YAML or JSON file that is in charge of the configuration. */
record ConfigFile(Path path) {
  private static final Pattern REFERENCE = Pattern.compile("\\$\\{(env|file):([^}]+)}");

  /** A password may be {@code ${env:NAME}} or {@code ${file:PATH}}. */
  Config read() {
    byte[] bytes = bytes(path, "");
    Config config =
        path.toString().endsWith(".json")
            ? Documents.readJson(bytes, Config.class)
            : Documents.readYaml(bytes, Config.class);
    Config resolved =
        Passwords.map(
            config,
            (pool, user, password) ->
                password == null ? null : resolve("the password of " + user, password));
    Validation.check(resolved);
    return resolved;
  }

  private String resolve(String field, String password) {
    Matcher reference = REFERENCE.matcher(password);
    if (!reference.matches()) {
      return password;
    }
    String name = reference.group(2);
    if (reference.group(1).equals("file")) {
      return new String(bytes(path.resolveSibling(name), field), UTF_8)
          .replaceFirst("[\r\n]+$", "");
    }
    String value = System.getenv(name);
    if (value == null) {
      throw new InvalidConfig(field, "the variable " + name + " is not set");
    }
    return value;
  }

  private static byte[] bytes(Path file, String field) {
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
