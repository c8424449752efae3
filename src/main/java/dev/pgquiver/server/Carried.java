package dev.pgquiver.server;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.Settings;
import dev.pgquiver.transport.Outbox;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** What a session takes from server to server. */
final class Carried {
  static final int MAX_STATEMENTS = 10_000;
  static final int MAX_STATEMENT_BYTES = 16 << 20;

  final Settings startup;
  Settings settings;

  /** What the client has been told with ParameterStatus. */
  Reported reported = Reported.NONE;

  @Nullable Statement unnamed;

  /** Names that the pinned server itself may know, from SQL PREPARE. */
  Set<String> serverNames = Set.of();

  /** Replaced, never changed, since other threads read it. */
  Set<Pin> pins = Set.of();

  /** Told when a name starts or stops meaning a plain BEGIN, which an edge can then answer. */
  @Nullable BiConsumer<String, @Nullable Sql> beginWatcher;

  /** Custom settings that a pinned server may have, beyond those carried. */
  Set<String> unread = Set.of();

  /** Settings whose values may have come as bound parameters. */
  Set<String> boundSettings = Set.of();

  private @Nullable Map<String, Statement> named;
  private int namedBytes;

  Carried(Settings startup) {
    this.startup = startup;
    this.settings = startup;
  }

  static Settings checked(Map<String, String> values) {
    if (!Settings.withinLimits(values)) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "a session can carry "
              + Settings.MAX_COUNT
              + " settings with "
              + Settings.MAX_CHARS
              + " characters in all; set fewer, or use SET LOCAL");
    }
    return Settings.of(values);
  }

  /** The empty name is that of the unnamed statement. */
  @Nullable Statement statement(String name) {
    return name.isEmpty() ? unnamed : named == null ? null : named.get(Sql.identifier(name));
  }

  Map<String, Statement> statements() {
    return named == null ? Map.of() : named;
  }

  boolean hasRoomFor(Statement statement) {
    return statements().size() < MAX_STATEMENTS
        && namedBytes + statement.key().size() <= MAX_STATEMENT_BYTES;
  }

  /** Sets or, with null, removes a statement. */
  void put(String name, @Nullable Statement statement) {
    if (name.isEmpty()) {
      unnamed = statement;
      return;
    }
    if (named == null) {
      named = new ConcurrentHashMap<>(4);
    }
    Statement before =
        statement == null
            ? named.remove(Sql.identifier(name))
            : named.put(Sql.identifier(name), statement);
    namedBytes +=
        (statement == null ? 0 : statement.key().size())
            - (before == null ? 0 : before.key().size());
    boolean begins = statement != null && statement.sql.begin() != null;
    if (beginWatcher != null && (begins || (before != null && before.sql.begin() != null))) {
      beginWatcher.accept(name, statement != null && begins ? statement.sql : null);
    }
  }

  void removeNamed() {
    List.copyOf(statements().keySet()).forEach(name -> put(name, null));
    serverNames = Set.of();
  }

  void noteServerName(String name, boolean exists) {
    if (serverNames.contains(name) == exists || (exists && serverNames.size() >= MAX_STATEMENTS)) {
      return;
    }
    if (serverNames.isEmpty()) {
      serverNames = new HashSet<>();
    }
    if (exists) {
      serverNames.add(name);
    } else {
      serverNames.remove(name);
    }
  }

  /** Tells the client of every reported parameter that differs on this server. */
  void report(Reported current, Outbox out) {
    if (current == reported) {
      return;
    }
    current.forEachChangeFrom(
        reported, (name, value) -> Backend.parameterStatus(out.buffer(), name, value));
    reported = current;
  }
}
