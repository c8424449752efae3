package dev.pgquiver.support;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A process that a test started, with its output in a file. */
public final class Program implements AutoCloseable {
  public static final String JAVA =
      Path.of(System.getProperty("java.home"), "bin", "java").toString();

  public final Process process;
  private final Path output = Attempt.get(() -> Files.createTempFile("pgquiver-output", ".txt"));

  public Program(Map<String, String> environment, List<String> command) {
    this(Path.of(System.getProperty("java.io.tmpdir")), environment, command);
  }

  public Program(Path directory, Map<String, String> environment, List<String> command) {
    ProcessBuilder builder =
        new ProcessBuilder(command)
            .directory(directory.toFile())
            .redirectErrorStream(true)
            .redirectOutput(output.toFile());
    builder.environment().putAll(environment);
    process = Attempt.get(builder::start);
  }

  /** The packaged jar. */
  public static Program jar(Map<String, String> environment, String... arguments) {
    return new Program(
        environment,
        Stream.concat(
                Stream.of(
                    JAVA,
                    "-XX:TieredStopAtLevel=1",
                    "-XX:+UseSerialGC",
                    "-jar",
                    path("target/pgquiver.jar")),
                Stream.of(arguments))
            .toList());
  }

  public static String path(String inProject) {
    return Path.of(inProject).toAbsolutePath().toString();
  }

  public String output() {
    return Attempt.get(() -> Files.readString(output));
  }

  public int status() {
    return process.onExit().orTimeout(300, SECONDS).join().exitValue();
  }

  /** Waits for the end, which must be with this status, and returns the output. */
  public String finish(int status) {
    try (Program self = this) {
      assertThat(self.status()).as(output()).isEqualTo(status);
      return output();
    }
  }

  /** Waits for a pattern in the output, and returns its first group. */
  public String awaitOutput(String pattern) {
    await()
        .atMost(Duration.ofSeconds(300))
        .until(() -> !process.isAlive() || Pattern.compile(pattern).matcher(output()).find());
    Matcher found = Pattern.compile(pattern).matcher(output());
    assertThat(found.find()).as(output()).isTrue();
    return found.group(1);
  }

  public void kill() {
    process.destroyForcibly();
    status();
  }

  @Override
  public void close() {
    kill();
    output.toFile().delete();
  }
}
