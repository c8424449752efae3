package dev.pgquiver.tools.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.admin.accounts.SingleSignOn;
import dev.pgquiver.admin.store.ApplianceProperties;
import java.util.Arrays;
import java.util.Locale;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import picocli.CommandLine;

class ServeHelpTest {
  private static Stream<String> variablesOf(String prefix, Class<?> settings) {
    return Arrays.stream(settings.getRecordComponents())
        .flatMap(
            setting -> {
              String name =
                  prefix
                      + "_"
                      + setting.getName().replaceAll("[A-Z]", "_$0").toUpperCase(Locale.ROOT);
              return setting.getType().isRecord()
                  ? variablesOf(name, setting.getType())
                  : Stream.of(name);
            });
  }

  @Test
  void listsEverySettingAndNoOther() {
    Stream<String> listed =
        new CommandLine(new ServeCommand())
            .getUsageMessage(CommandLine.Help.Ansi.OFF)
            .lines()
            .map(String::strip)
            .filter(line -> line.matches("PGQUIVER_\\w+"));
    assertThat(listed)
        .containsExactlyInAnyOrderElementsOf(
            Stream.concat(
                    variablesOf("PGQUIVER", ApplianceProperties.class),
                    variablesOf("PGQUIVER_OIDC", SingleSignOn.Settings.class))
                .toList());
  }
}
