package dev.pgquiver.tools.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Program;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class InliningTest {
  /** HotSpot drops the whole file for one wrong pattern, and a running JVM does so silently. */
  @Test
  void theJvmTakesTheDirectives() throws Exception {
    Process java =
        new ProcessBuilder(
                Program.JAVA,
                "-XX:+UnlockDiagnosticVMOptions",
                "-XX:CompilerDirectivesFile="
                    + Path.of(Inlining.class.getResource("/compiler-directives.json").toURI()),
                "-version")
            .redirectErrorStream(true)
            .start();
    assertThat(java.getInputStream().readAllBytes()).asString().contains("directives added");
    assertThat(java.waitFor()).isZero();
  }
}
