package dev.pgquiver.admin.console;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.service.Configuration;
import dev.pgquiver.engine.ConsoleResult;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.Refusal;
import dev.pgquiver.protocol.PgException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.springframework.stereotype.Component;

/** PgBouncer's admin console, as a thin layer over what the REST API uses. */
@Component
public class Console {
  private static final Duration WAIT_LIMIT = Duration.ofMinutes(10);
  private static final Pattern COMMAND = Pattern.compile("(\\w+)(?:\\s+(.+))?", Pattern.DOTALL);

  private final Engine engine;
  private final Configuration configuration;

  private final Views views;

  Console(Engine engine, Configuration configuration, Views views) {
    this.engine = engine;
    this.configuration = configuration;

    this.views = views;
  }

  public ConsoleResult run(String user, String command) {
    Matcher parts = COMMAND.matcher(command);
    if (!parts.matches()) {
      throw unknown(command);
    }
    String verb = parts.group(1).toUpperCase(Locale.ROOT);
    String argument = requireNonNullElse(parts.group(2), "").strip().replaceAll("^\"(.*)\"$", "$1");
    if (verb.equals("SHOW")) {
      return views.show(argument.toUpperCase(Locale.ROOT)).orElseThrow(() -> unknown(command));
    }
    // Drivers send these when they connect.
    if (verb.equals("SET")
        && argument.matches(
            "(?is)(extra_float_digits|application_name|client_encoding|datestyle|timezone)\\b.*")) {
      return ConsoleResult.done(verb);
    }
    if (!user.equals("admin")
        && configuration.current().consoleUsers().stream()
            .noneMatch(known -> known.name().equals(user) && known.admin())) {
      throw new PgException("42501", "admin access needed");
    }
    try {
      act(verb, argument, command);
    } catch (Refusal refusal) {
      throw new PgException("55000", String.valueOf(refusal.getMessage()));
    }
    return ConsoleResult.done(verb);
  }

  private void act(String verb, String argument, String command) {
    List<String> pools =
        argument.isEmpty()
            ? List.copyOf(configuration.current().pools().keySet())
            : List.of(argument);
    switch (verb) {
      case "PAUSE" -> engine.pause(pools, WAIT_LIMIT);
      case "RESUME" -> pools.forEach(engine::resume);
      case "RECONNECT" -> pools.forEach(engine::reconnect);
      case "WAIT_CLOSE" -> pools.forEach(pool -> engine.awaitClosed(pool, WAIT_LIMIT));
      case "DISABLE", "ENABLE" -> {
        if (argument.isEmpty()) {
          throw new PgException("42601", "a database is required: " + verb + " <db>");
        }
        engine.setDisabled(argument, verb.equals("DISABLE"));
      }
      case "KILL" -> {
        pools.forEach(engine::endAll);
        engine.pause(pools, WAIT_LIMIT);
        pools.forEach(engine::reconnect);
      }
      case "KILL_CLIENT" -> {
        if (!argument.matches("\\d{1,18}")) {
          throw new PgException("42601", "KILL_CLIENT takes an id from SHOW CLIENTS");
        }
        engine.end(Long.parseLong(argument));
      }
      case "RELOAD" -> {
        configuration.reloadFile();
        engine.tls().refresh(Instant.now());
        configuration
            .fileProblem()
            .ifPresent(
                problem -> {
                  throw new PgException("F0000", problem);
                });
      }
      default -> throw unknown(command);
    }
  }

  private static PgException unknown(String command) {
    return new PgException(
        "42601", "invalid command '" + command.split("\\s", 2)[0] + "…', use SHOW HELP;");
  }
}
