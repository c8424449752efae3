package dev.pgquiver.tools.demo;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.PrivateFiles;
import java.io.BufferedInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;
import org.tukaani.xz.XZInputStream;

/** Finds PostgreSQL's programs: installed ones, or else embedded ones that Maven fetches. */
public final class PostgresBinaries {
  private static final String EMBEDDED_VERSION = "18.1.0";
  static final boolean WINDOWS = System.getProperty("os.name").startsWith("Windows");
  private static @Nullable Path embedded;

  private PostgresBinaries() {}

  /** {@code PG_BIN} names a directory, or is {@code embedded} to pass over installed ones. */
  public static Path find() {
    String chosen = System.getenv().getOrDefault("PG_BIN", "");
    if (chosen.equals("embedded")) {
      return embedded();
    }
    if (!chosen.isEmpty()) {
      return Path.of(chosen);
    }
    Stream<Path> onPath =
        Arrays.stream(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator))
            .map(Path::of);
    Stream<Path> packaged =
        Stream.of("/usr/lib/postgresql", "/usr", "/opt/homebrew/opt", "/usr/local/opt")
            .flatMap(PostgresBinaries::versionsIn);
    return Stream.concat(onPath, packaged)
        .filter(PostgresBinaries::isComplete)
        .findFirst()
        .orElseGet(PostgresBinaries::embedded);
  }

  private static Stream<Path> versionsIn(String parent) {
    File[] found =
        requireNonNullElse(
            new File(parent)
                .listFiles((directory, name) -> name.matches("(pgsql-|postgresql@)?\\d\\d")),
            new File[0]);
    return Arrays.stream(found)
        .sorted(Comparator.reverseOrder())
        .map(version -> version.toPath().resolve("bin"));
  }

  private static boolean isComplete(Path bin) {
    return Stream.of("initdb", "pg_ctl", "postgres")
        .allMatch(program -> Files.isExecutable(bin.resolve(WINDOWS ? program + ".exe" : program)));
  }

  private static synchronized Path embedded() {
    if (embedded != null) {
      return embedded;
    }
    String system =
        WINDOWS ? "windows" : System.getProperty("os.name").startsWith("Mac") ? "darwin" : "linux";
    String artifact =
        "embedded-postgres-binaries-"
            + system
            + (System.getProperty("os.arch").equals("aarch64") ? "-arm64v8" : "-amd64");
    try {
      // Not under the home directory, which the user that PostgreSQL runs as may not enter.
      Path home = Files.createTempDirectory("pgquiver-binaries");
      PrivateFiles.permit(home, "rwxr-xr-x");
      Runtime.getRuntime()
          .addShutdownHook(new Thread(() -> FileUtils.deleteQuietly(home.toFile())));
      LocalPostgres.run(
          home,
          List.of(
              WINDOWS ? "mvn.cmd" : "mvn",
              "-q",
              "-B",
              "dependency:copy",
              "-Dartifact=io.zonky.test.postgres:" + artifact + ":" + EMBEDDED_VERSION,
              "-DoutputDirectory=" + home));
      unpack(home.resolve(artifact + "-" + EMBEDDED_VERSION + ".jar"), home);
      embedded = home.resolve("bin");
      return embedded;
    } catch (IOException failure) {
      throw new SetupException(
          "PostgreSQL is not installed, and Maven could not fetch it ("
              + failure.getMessage()
              + "); install it, or set PG_BIN",
          failure);
    }
  }

  private static void unpack(Path jar, Path home) throws IOException {
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      ZipEntry archive =
          zip.stream().filter(entry -> entry.getName().endsWith(".txz")).findFirst().orElseThrow();
      TarArchiveInputStream tar =
          new TarArchiveInputStream(
              new XZInputStream(new BufferedInputStream(zip.getInputStream(archive))));
      for (TarArchiveEntry entry = tar.getNextEntry(); entry != null; entry = tar.getNextEntry()) {
        if (entry.isDirectory()) {
          continue;
        }
        Path file = entry.resolveIn(home);
        Files.createDirectories(file.getParent());
        if (entry.isSymbolicLink()) {
          Files.createSymbolicLink(file, Path.of(entry.getLinkName()));
        } else {
          Files.copy(tar, file);
          PrivateFiles.permit(file, "rwxr-xr-x");
        }
      }
    }
  }
}
