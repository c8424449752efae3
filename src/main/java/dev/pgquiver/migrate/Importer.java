package dev.pgquiver.migrate;

import dev.pgquiver.config.Config;
import dev.pgquiver.config.Documents;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.UserConfig;
import dev.pgquiver.config.Validation;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Converts a {@code pgbouncer.ini} or a {@code pgcat.toml}. */
public final class Importer {
  private static final Pattern PGCAT =
      Pattern.compile("(?im)^\\h*\\[\\h*(general|pools|plugins)[].\\h]");
  private static final Pattern PGBOUNCER =
      Pattern.compile("(?im)^\\h*\\[\\h*(pgbouncer|databases)\\h*]");

  /** The configuration, with the passwords that the files held, and what did not fit in it. */
  public record Result(
      Map<String, PoolConfig> pools, List<Config.ConsoleUser> consoleUsers, List<Note> notes) {
    public Config toConfig() {
      return new Config(pools, consoleUsers);
    }
  }

  private Importer() {}

  /** Follows the paths in the file. One that does not exist is looked for beside the file. */
  public static Result fromDisk(Path file) {
    return convert(
        read(file, file.toString()),
        (path, where) -> {
          Path named = file.resolveSibling(path);
          return read(Files.exists(named) ? named : file.resolveSibling(baseName(path)), where);
        });
  }

  private static Source read(Path file, String where) {
    try (InputStream in = Files.newInputStream(file)) {
      return Source.of(file.toString(), in.readNBytes(Documents.MAX_BYTES + 1));
    } catch (IOException unreadable) {
      throw new InvalidConfig(
          where, "cannot read " + file + "; check the path and its permissions");
    }
  }

  /** Never reads a path: a file that another names is looked for among those given, by its name. */
  public static Result fromUpload(List<Source> files) {
    if (files.isEmpty()) {
      throw new InvalidConfig("files", "is empty; send a pgbouncer.ini or a pgcat.toml");
    }
    Source main =
        files.stream()
            .filter(
                file -> PGCAT.matcher(file.text()).find() || PGBOUNCER.matcher(file.text()).find())
            .min(
                Comparator.comparing(
                    file ->
                        files.stream()
                            .anyMatch(
                                other ->
                                    other != file && other.text().contains(baseName(file.name())))))
            .orElse(files.get(0));
    return convert(
        main,
        (path, where) ->
            files.stream()
                .filter(file -> baseName(file.name()).equals(baseName(path)))
                .findFirst()
                .orElse(null));
  }

  private static String baseName(String path) {
    return path.substring(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1);
  }

  private static Result convert(Source main, Source.Finder finder) {
    boolean pgcat = PGCAT.matcher(main.text()).find() || main.name().endsWith(".toml");
    Result result = pgcat ? new PgCat(main).convert() : new PgBouncer(main, finder).convert();
    List<Note> notes = new ArrayList<>(new LinkedHashSet<>(result.notes));
    if (result.pools.isEmpty()) {
      throw new InvalidConfig(
          main.name(),
          "defines no pool; give a pgbouncer.ini with [databases], or a pgcat.toml with [pools]");
    }
    try {
      Validation.check(result.toConfig());
    } catch (InvalidConfig incomplete) {
      incomplete
          .problems()
          .forEach(
              problem ->
                  notes.add(
                      new Note(
                          Note.Kind.ATTENTION, main.name(), problem.field(), problem.message())));
    }
    return new Result(result.toConfig().pools(), result.consoleUsers, notes);
  }

  /**
   * Lists a user who exists to log in to servers. Returns false if the name has another password.
   */
  static boolean addServerLogin(
      Map<String, UserConfig> users, String name, @Nullable String password) {
    UserConfig known =
        users.computeIfAbsent(
            name, key -> new UserConfig(name, password, null, null, null, null, null, false));
    return password == null || password.equals(known.password());
  }
}
