package dev.pgquiver.admin.console;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.accounts.Accounts;
import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.configuration.Configuration;
import dev.pgquiver.admin.fleet.AwaitedControls;
import dev.pgquiver.admin.fleet.FleetControls;
import dev.pgquiver.admin.fleet.SessionLocator;
import dev.pgquiver.admin.sessions.Sessions;
import dev.pgquiver.admin.web.Silences;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.core.console.ConsoleResult;
import dev.pgquiver.core.protocol.PgException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.springframework.stereotype.Component;

/** PgBouncer's admin console, as a thin layer over what the REST API uses. */
@Component
public class Console {
  private static final Duration WAIT_LIMIT = Duration.ofMinutes(10);
  private static final Pattern COMMAND = Pattern.compile("(\\w+)(?:\\s+(.+))?", Pattern.DOTALL);
  private static final Set<String> POOL_VERBS =
      Set.of("PAUSE", "RESUME", "RECONNECT", "WAIT_CLOSE", "DISABLE", "ENABLE", "KILL");

  private final Engine engine;
  private final Configuration configuration;

  private final FleetControls controls;
  private final AwaitedControls awaited;
  private final SessionLocator locator;
  private final Sessions sessions;
  private final Views views;
  private final Accounts accounts;
  private final EventLog events;

  Console(
      Engine engine,
      Configuration configuration,
      FleetControls controls,
      AwaitedControls awaited,
      SessionLocator locator,
      Sessions sessions,
      Views views,
      Accounts accounts,
      EventLog events) {
    this.controls = controls;
    this.awaited = awaited;
    this.locator = locator;
    this.sessions = sessions;
    this.accounts = accounts;
    this.events = events;
    this.engine = engine;
    this.configuration = configuration;

    this.views = views;
  }

  public ConsoleResult run(String user, String address, String command) {
    Matcher parts = COMMAND.matcher(command);
    if (!parts.matches()) {
      throw unknown(command);
    }
    String verb = parts.group(1).toUpperCase(Locale.ROOT);
    String argument = requireNonNullElse(parts.group(2), "").strip().replaceAll("^\"(.*)\"$", "$1");
    if (verb.equals("SHOW")) {
      return views.show(argument.toUpperCase(Locale.ROOT)).orElseThrow(() -> unknown(command));
    }
    if (!POOL_VERBS.contains(verb) && !verb.equals("KILL_CLIENT") && !verb.equals("RELOAD")) {
      throw unknown(command);
    }
    List<String> pools =
        argument.isEmpty()
            ? List.copyOf(configuration.current().pools().keySet())
            : List.of(argument);
    AuditEntry entry = begin(user, address, verb, argument, pools);
    try {
      Role needed = verb.equals("RELOAD") ? Role.ADMIN : Role.OPERATOR;
      if (!roleOf(user).covers(needed)) {
        entry.fail(
            Event.Outcome.REFUSED, verb + " at the console needs the role " + Spelling.of(needed));
        throw new PgException(
            "42501", "admin access needed: this takes the role " + Spelling.of(needed));
      }
      return ConsoleResult.done(
          verb, Silences.during(() -> act(verb, argument, pools)).orElse(null));
    } catch (RuntimeException failure) {
      entry.fail(Event.Outcome.FAILED, failure.getMessage());
      throw failure instanceof Refusal
          ? new PgException("55000", String.valueOf(failure.getMessage()))
          : failure;
    } finally {
      entry.end(events);
    }
  }

  private Role roleOf(String user) {
    boolean admin =
        configuration.current().consoleUsers().stream()
            .anyMatch(known -> known.name().equals(user) && known.admin());
    return accounts.find(user).map(Accounts.Shown::role).orElse(admin ? Role.ADMIN : Role.VIEWER);
  }

  private AuditEntry begin(
      String user, String address, String verb, String argument, List<String> pools) {
    AuditEntry entry =
        switch (verb) {
          case "RELOAD" -> AuditEntry.begin(user, address, "config.reload");
          case "KILL_CLIENT" ->
              AuditEntry.begin(user, address, "session.end")
                  .on("session " + argument)
                  .in(
                      isId(argument)
                          ? locator.poolOf(Long.parseLong(argument)).stream().toList()
                          : List.of());
          default ->
              AuditEntry.begin(user, address, "pool." + verb.toLowerCase(Locale.ROOT)).in(pools);
        };
    return entry.with("at the console");
  }

  private static boolean isId(String argument) {
    return argument.matches("\\d{1,18}");
  }

  private void act(String verb, String argument, List<String> pools) {
    switch (verb) {
      case "PAUSE" -> {
        awaited.pause(pools, WAIT_LIMIT);
        controls.release(pools);
      }
      case "RESUME" -> controls.resume(pools);
      case "RECONNECT" -> controls.reconnect(pools);
      case "WAIT_CLOSE" -> controls.awaitClosed(pools, WAIT_LIMIT);
      case "DISABLE", "ENABLE" -> {
        if (argument.isEmpty()) {
          throw new PgException("42601", "a database is required: " + verb + " <db>");
        }
        controls.setDisabled(argument, verb.equals("DISABLE"));
      }
      case "KILL" -> {
        controls.endSessions(pools);
        awaited.pause(pools, WAIT_LIMIT);
        controls.release(pools);
      }
      case "KILL_CLIENT" -> {
        if (!isId(argument)) {
          throw new PgException("42601", "KILL_CLIENT takes an id from SHOW CLIENTS");
        }
        sessions.end(Long.parseLong(argument));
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
      default -> throw unknown(verb);
    }
  }

  private static PgException unknown(String command) {
    return new PgException(
        "42601", "invalid command '" + command.split("\\s", 2)[0] + "…', use SHOW HELP;");
  }
}
