package dev.pgquiver.core.session.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.protocol.ServerMessages;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What a PostgreSQL session holds, and the few statements that the simulation runs on it. */
final class ModelSession {
  static final String OWNER = "app.owner";
  private static final Pattern SET =
      Pattern.compile("SET (LOCAL )?\"?([a-z_.]+)\"? (?:=|TO) '?([^']*)'?");

  /** A statement has failed with this SQLSTATE. */
  static final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;

    Failure(String code) {
      super(code, null, false, false);
    }
  }

  final Map<String, String> statements = new HashMap<>();
  final Map<String, String> startup;
  Map<String, String> settings;
  Set<String> channels = new TreeSet<>();
  boolean locked;
  char status = ServerMessages.IDLE;
  private final Map<String, String> local = new HashMap<>();
  private Map<String, String> committedSettings;
  private Set<String> committedChannels = new TreeSet<>();
  private int ranInTransaction;

  ModelSession(Map<String, String> startup) {
    this.startup = startup;
    this.settings = new HashMap<>(startup);
    this.committedSettings = new HashMap<>(startup);
  }

  String value(String name) {
    return local.getOrDefault(
        name,
        settings.getOrDefault(
            name, name.equals("timezone") ? "UTC" : name.contains(".") ? "" : "default"));
  }

  void assign(String name, String value) {
    local.remove(name);
    settings.compute(name, (key, before) -> value != null ? value : startup.get(key));
  }

  /** Ends the transaction, unless a block is open. */
  void finish() {
    if (status == ServerMessages.IDLE) {
      committedSettings = new HashMap<>(settings);
      committedChannels = new TreeSet<>(channels);
      local.clear();
      ranInTransaction = 0;
    }
  }

  void abort() {
    settings = new HashMap<>(committedSettings);
    channels = new TreeSet<>(committedChannels);
    local.clear();
    status = status == ServerMessages.IDLE ? ServerMessages.IDLE : ServerMessages.FAILED;
    finish();
  }

  void requireUsable(String sql) {
    if (status == ServerMessages.FAILED && !sql.matches("COMMIT|ROLLBACK|")) {
      throw new Failure("25P02");
    }
  }

  /** Returns the command tag. {@code alone} is false inside a Query with several statements. */
  String run(String sql, boolean alone, List<String> rows) {
    requireUsable(sql);
    boolean first = ranInTransaction++ == 0 && alone && status == ServerMessages.IDLE;
    String[] words = sql.replace("\"", "").split(" ", 2);
    Matcher set = SET.matcher(sql);
    switch (words[0]) {
      case "BEGIN" -> status = ServerMessages.IN_TRANSACTION;
      case "COMMIT", "ROLLBACK" -> {
        boolean commits = words[0].equals("COMMIT") && status != ServerMessages.FAILED;
        if (!commits) {
          abort();
        }
        status = ServerMessages.IDLE;
        finish();
        return commits ? "COMMIT" : "ROLLBACK";
      }
      case "SET" -> {
        if (set.matches() && set.group(1) != null) {
          local.put(set.group(2), set.group(3));
        } else if (set.matches()) {
          assign(set.group(2), set.group(3));
        }
      }
      case "RESET" -> {
        List<String> all =
            Stream.concat(settings.keySet().stream(), local.keySet().stream()).toList();
        (words[1].equals("ALL") ? all : List.of(words[1])).forEach(name -> assign(name, null));
      }
      case "SHOW" -> rows.add(value(words[1]));
      case "LISTEN" -> channels.add(words[1]);
      case "UNLISTEN" ->
          channels.removeIf(channel -> words[1].equals("*") || channel.equals(words[1]));
      case "DEALLOCATE" -> {
        if (statements.remove(words[1]) == null) {
          throw new Failure("26000");
        }
      }
      case "DISCARD" -> {
        if (words[1].equals("ALL")) {
          discardAll(first);
        }
        return sql;
      }
      case "SELECT" -> {
        rows.add(select(words[1]));
        return "SELECT 1";
      }
      case "CLOSE" -> {
        return "CLOSE CURSOR ALL";
      }
      default -> throw new AssertionError("the model does not know " + sql);
    }
    return words[0];
  }

  private void discardAll(boolean allowed) {
    if (!allowed) {
      throw new Failure("25001");
    }
    settings = new HashMap<>(startup);
    statements.keySet().retainAll(Set.of(""));
    channels.clear();
    locked = false;
    finish();
  }

  private String select(String what) {
    if (what.endsWith("0")) {
      throw new Failure("22012");
    }
    if (what.contains("pg_advisory")) {
      locked = !what.contains("unlock");
      return "";
    } else if (what.startsWith("'owner ")) {
      assertThat("'owner " + value(OWNER) + "'")
          .as("whose settings a statement runs with")
          .isEqualTo(what);
    }
    return what;
  }
}
