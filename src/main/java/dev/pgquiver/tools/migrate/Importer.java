package dev.pgquiver.tools.migrate;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Validation;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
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
      Map<String, PoolConfig> pools,
      List<Config.ConsoleUser> consoleUsers,
      @JsonInclude(JsonInclude.Include.NON_EMPTY) List<AccessRule> consoleAccess,
      List<Note> notes) {
    public Config toConfig() {
      return Config.EMPTY.withPools(pools).withConsole(consoleUsers, consoleAccess);
    }
  }

  private Importer() {}

  /**
   * Follows the paths in the file. For one that is empty or cannot be read, it looks beside the
   * file.
   */
  public static Result fromDisk(Path file) {
    Source main = read(file);
    if (main == null) {
      throw new InvalidConfig(
          file.toString(), "cannot read " + file + "; check the path and its permissions");
    }
    return convert(main, (path, attention) -> findBeside(file, path, attention));
  }

  private static @Nullable Source findBeside(Path main, String path, Consumer<String> attention) {
    Path beside = main.resolveSibling(baseName(path));
    Source named = read(main.resolveSibling(path));
    if (named != null && !named.text().isBlank()) {
      return named;
    }
    Source standIn = read(beside);
    boolean standsIn = standIn != null && !standIn.text().isBlank();
    attention.accept(
        "names "
            + path
            + (named == null ? ", which cannot be read" : ", which is empty")
            + (standsIn
                ? "; " + beside + " was read in its place"
                : "; what it should hold is missing, so mend that or put a copy at " + beside));
    return standsIn ? standIn : null;
  }

  private static @Nullable Source read(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      return Source.of(file.toString(), in.readNBytes(Documents.MAX_BYTES + 1));
    } catch (IOException unreadable) {
      return null;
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
        (path, attention) -> {
          Optional<Source> found =
              files.stream()
                  .filter(file -> baseName(file.name()).equals(baseName(path)))
                  .findFirst();
          if (found.isEmpty()) {
            attention.accept(
                "names "
                    + path
                    + ", which was not uploaded and is never read from the appliance's disk; upload"
                    + " it too");
          }
          return found.orElse(null);
        });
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
    return new Result(result.toConfig().pools(), result.consoleUsers, result.consoleAccess, notes);
  }
}
