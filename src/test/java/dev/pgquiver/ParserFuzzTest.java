package dev.pgquiver;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.auth.Grant;
import dev.pgquiver.core.auth.ScramServer;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.DatabaseUrl;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Validation;
import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Redaction;
import dev.pgquiver.core.sql.SqlCache;
import dev.pgquiver.edge.tunnel.EdgeRules;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Program;
import dev.pgquiver.tools.migrate.Importer;
import dev.pgquiver.tools.migrate.Source;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** A parser answers any bytes with a result or with its own kind of error. */
public class ParserFuzzTest {
  private static final SqlCache CACHE = new SqlCache();
  private static final List<byte[]> VALID =
      Stream.concat(
              Stream.of(
                  Messages.of(new Opening.Startup(0, Map.of("user", "a"))::write),
                  Messages.join(parse("", "BEGIN"), bindAndRun(""), SYNC),
                  Messages.join(
                      parse("s", "RESET ALL"), Messages.describe("s"), bindAndRun("s"), SYNC),
                  Messages.query("SET a.b = 1; SELECT set_config('c.d', 'e', false)"),
                  Messages.of(PgError.error("XX000", "m")::write)),
              Stream.of(
                      "DO $$BEGIN PERFORM set_config($1, E'\\'', false); SET a.\"b\" TO 1; END$$;"
                          + " RESET ALL /* shard_id: 1 */",
                      "SCRAM-SHA-256\0\0\0\0\13n,,n=,r=abc",
                      "[databases]\n"
                          + "a = host='h' port=1\n"
                          + "[pgbouncer]\n"
                          + "auth_type=hba\n"
                          + "auth_hba_file=f\n"
                          + "auth_file=f\n"
                          + "%include f",
                      "[pools.a.users.0]\n"
                          + "username='u'\n"
                          + "[pools.a.shards.0]\n"
                          + "database='d'\n"
                          + "servers=[['h',1,'primary']]",
                      "host all \"a\",b 10.0.0.0 255.0.0.0 md5",
                      "{\"pools\":{\"a\":{\"backends\":[{}],\"users\":[{}],\"access\":[{\"addresses\":[\"::/0\"]}]}}}",
                      "postgres://u:p@[::1]:1/d?sslmode=allow")
                  .map(text -> text.getBytes(UTF_8)))
          .toList();

  /** Jazzer calls this. */
  public static void fuzzerTestOneInput(byte[] input) {
    Supplier<ByteBuf> bytes = () -> Unpooled.wrappedBuffer(input);
    String text = new String(input, UTF_8);
    assertThat(
            Analyzer.analyze(
                    input,
                    Dialect.of(
                        input.length % 2 == 0 ? "on" : "off",
                        input.length % 3 == 0 ? "SJIS" : "UTF8"))
                .steps())
        .allMatch(step -> step.end() <= input.length);
    assertThat(Redaction.show(input)).hasSizeLessThan(8 * Redaction.MAX_SHOWN);
    List<Runnable> parsers =
        List.of(
            () -> Opening.read(bytes.get()),
            () ->
                MessageBatch.readRunOf(
                    Analyzer.analyze("SELECT 1"),
                    bytes.get(),
                    CACHE,
                    Dialect.STANDARD,
                    name -> null),
            () -> EdgeRules.plan(bytes.get(), CACHE),
            () -> PgError.read(bytes.get()),
            () -> ServerMessages.readRow(bytes.get()),
            () -> Grant.read(bytes.get()),
            () -> ScramVerifier.parse(text),
            () ->
                new ScramServer(ScramVerifier.decoy(new byte[1]), null, "")
                    .accept(bytes.get(), Unpooled::buffer),
            () -> Importer.fromUpload(List.of(Source.of("f", input))),
            () ->
                Importer.fromUpload(
                    List.of(
                        new Source(
                            "main",
                            "[databases]\na = host=h\n[pgbouncer]\nauth_type = hba\n"
                                + (input.length % 2 == 0 ? "auth_file" : "auth_hba_file")
                                + " = zz"),
                        Source.of("zz", input))),
            () -> Validation.check(Documents.readJson(input, Config.class)),
            () -> DatabaseUrl.parse("url", text));
    for (Runnable parser : parsers) {
      try {
        parser.run();
      } catch (PgException | InvalidConfig refusal) {
        assertThat(refusal.getMessage()).isNotEmpty();
      }
    }
  }

  /**
   * In a process of its own, since Jazzer instruments every class. {@code -Druns} searches longer.
   */
  @Test
  @Timeout(3_600)
  void jazzerBreaksNoParser(@TempDir Path corpus) throws Exception {
    for (byte[] valid : VALID) {
      Files.write(corpus.resolve("valid" + VALID.indexOf(valid)), valid);
    }
    int runs = Integer.getInteger("runs", 5_000);
    try (Program jazzer =
        new Program(
            Map.of(),
            List.of(
                Program.JAVA,
                "-XX:TieredStopAtLevel=1",
                "-cp",
                System.getProperty("java.class.path"),
                "com.code_intelligence.jazzer.Jazzer",
                "--target_class=" + getClass().getName(),
                "--instrumentation_includes=dev.pgquiver.**",
                "--custom_hook_includes=dev.pgquiver.**",
                "-seed=1",
                "-timeout=20",
                "-runs=" + runs,
                corpus.toString()))) {
      assertThat(jazzer.process.waitFor()).as(jazzer.output()).isZero();
      assertThat(jazzer.output()).contains("Done " + runs + " runs");
    }
  }
}
