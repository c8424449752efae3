package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.sql.Sql;
import org.jspecify.annotations.Nullable;

/** What a batch that was answered does to its session. */
public sealed interface SessionChange {
  record Prepare(String name, Sql sql, int[] types) implements SessionChange {}

  record Close(String name) implements SessionChange {}

  record CloseAll() implements SessionChange {}

  /** The client has been given these messages in reply to a Describe; none for a Parse alone. */
  record Vouch(String name, byte[] description) implements SessionChange {}

  record Savepoint(String name) implements SessionChange {}

  record Release(String name) implements SessionChange {}

  /** The value is what {@link SessionView#valueOf} gave. */
  record Assign(String setting, @Nullable String value) implements SessionChange {}

  record Reset(String setting) implements SessionChange {}

  /** Of all but custom settings, each of which gets an {@link Assign}. */
  record ResetAll() implements SessionChange {}

  record DiscardAll() implements SessionChange {}

  record ForgetSequences() implements SessionChange {}
}
