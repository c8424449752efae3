package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Step;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Has the pools leave a database that a statement needs to itself, and lets nobody disturb a
 * database that is not theirs.
 *
 * <p>PostgreSQL checks the permission first, and then waits five seconds for other connections to
 * go. So a statement that is seen to wait is permitted. One that cannot be seen to wait is held
 * back while the pool asks who owns the database.
 */
final class DatabaseDrain {
  private static final int MAX_AHEAD = 8;
  private static final long ASKING_NANOS = SECONDS.toNanos(3);

  /** How long PostgreSQL gets to notice that the connections have closed. */
  private static final long LEAVING_NANOS = MILLISECONDS.toNanos(150);

  private final Transaction transaction;
  private final PoolCommands commands;
  private boolean draining;

  /** The reply that the server was working on at the last tick, if it is to such a statement. */
  private @Nullable DueReply awaited;

  private boolean acted;

  /** While a statement is held back: its databases whose owners have yet to be known. */
  private @Nullable Set<String> asked;

  /** Those that are known to be the session's. */
  private Set<String> owned = Set.of();

  private long heldUntil;
  private boolean canceled;

  DatabaseDrain(Transaction transaction, PoolCommands commands) {
    this.transaction = transaction;
    this.commands = commands;
  }

  /** Call it just before a statement with steps is sent to run. */
  void beforeRunning(Sql sql) {
    if (sql.has(Step.Kind.VACATE)) {
      // The replies before its own must come at once, to show that the server has reached it.
      ClientMessages.flush(transaction.server.out().buffer());
    }
  }

  /** Whether the statement must wait for the pools to leave. If so, ask again after a tick. */
  boolean holdsBack(Sql sql) {
    return sql.has(Step.Kind.VACATE_AHEAD) && !isReadyFor(sql);
  }

  private boolean isReadyFor(Sql sql) {
    if (asked == null) {
      asked =
          databasesOf(sql, Step.Kind.VACATE_AHEAD)
              .distinct()
              .limit(MAX_AHEAD)
              .collect(Collectors.toCollection(HashSet::new));
      owned = new HashSet<>();
      asked.forEach(
          name -> commands.add(new PoolCommand.AskOwner(transaction.server.shard(), name)));
      heldUntil = transaction.now() + ASKING_NANOS;
    } else if (asked.isEmpty() && !owned.isEmpty()) {
      owned.forEach(this::vacate);
      owned = Set.of();
      heldUntil = transaction.now() + LEAVING_NANOS;
    }
    if (transaction.now() - heldUntil < 0) {
      return false;
    }
    asked = null;
    return true;
  }

  void ownerKnown(String database, boolean owns) {
    if (asked == null || !asked.remove(database)) {
      return;
    }
    if (owns) {
      owned.add(database);
    } else if (asked.isEmpty() && owned.isEmpty()) {
      heldUntil = transaction.now();
    }
  }

  /** No server has the statement that is held back, so none could cancel it. */
  void cancel() {
    canceled = asked != null;
  }

  boolean isCanceled() {
    return canceled;
  }

  /** The statement that is held back, if there is one, will not run. */
  void forget() {
    asked = null;
    canceled = false;
  }

  void tick() {
    DueReply head = transaction.due.head();
    if (head == null && asked == null) {
      end();
    } else if (head != awaited) {
      awaited = head;
      acted = false;
    } else if (!acted && head != null && head.subject() instanceof DueReply.Steps steps) {
      acted = true;
      databasesOf(steps.sql(), Step.Kind.VACATE).forEach(this::vacate);
    }
  }

  private void vacate(String database) {
    draining = true;
    commands.add(new PoolCommand.DrainDatabase(transaction.server.shard(), database));
  }

  /** The statement has dropped or changed its databases. */
  void noteDone(DueReply reply) {
    if (reply.subject() instanceof DueReply.Steps steps) {
      Stream.of(Step.Kind.VACATE, Step.Kind.VACATE_AHEAD)
          .flatMap(kind -> databasesOf(steps.sql(), kind).limit(MAX_AHEAD))
          .forEach(
              name ->
                  commands.add(
                      new PoolCommand.NoteDatabaseReplaced(transaction.server.shard(), name)));
    }
    if (asked == null) {
      end();
    }
  }

  private static Stream<String> databasesOf(Sql sql, Step.Kind kind) {
    return sql.steps().stream()
        .filter(step -> step.kind() == kind)
        .map(step -> new String(step.name().getBytes(ISO_8859_1), UTF_8));
  }

  void end() {
    if (draining) {
      draining = false;
      commands.add(new PoolCommand.EndDatabaseDrains());
    }
    awaited = null;
  }
}
