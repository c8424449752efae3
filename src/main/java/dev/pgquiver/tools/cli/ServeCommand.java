package dev.pgquiver.tools.cli;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.Appliance;
import dev.pgquiver.transport.SetupException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "serve",
    description = {
      "Run the appliance.",
      "A setting is an environment variable, an entry in config/application.yml or an argument."
          + " For example, PGQUIVER_DATA_DIR is also pgquiver.data-dir, and PGQUIVER_TLS_KEY is"
          + " pgquiver.tls.key."
    },
    resourceBundle = "serve-help")
final class ServeCommand implements Runnable {
  @Parameters(
      paramLabel = "--NAME=VALUE",
      description = "A setting, such as --pgquiver.data-dir=/var/lib/pgquiver.")
  List<String> settings = new ArrayList<>();

  @Override
  public void run() {
    for (String setting : settings) {
      if (!isSetting(setting)) {
        throw new SetupException(
            "serve takes settings such as --pgquiver.tcp-port=6432, not "
                + setting.split("=", 2)[0]);
      }
    }
    serve(settings);
  }

  static boolean isSetting(String argument) {
    return argument.matches("(?s)--[\\w-]+(\\.[\\w-]+)+=.*");
  }

  static void serve(List<String> settings) {
    AtomicReference<Runnable> stop = new AtomicReference<>(() -> {});
    Inlining.limit();
    Launch.runUntilSignal(
        () -> stop.set(Appliance.start(stop::set, settings.toArray(String[]::new))::close),
        () -> requireNonNull(stop.get()).run());
  }
}
