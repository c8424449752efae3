package dev.pgquiver.shortcut;

import dev.pgquiver.sql.Sql;
import org.jspecify.annotations.Nullable;

/** What a batch that was answered does to its session. */
public sealed interface Change {
  record Prepare(String name, Sql sql, int[] types) implements Change {}

  record Close(String name) implements Change {}

  record CloseAll() implements Change {}

  /** The client has been given these messages in reply to a Describe; none for a Parse alone. */
  record Vouch(String name, byte[] description) implements Change {}

  record Savepoint(String name) implements Change {}

  record Release(String name) implements Change {}

  /** The value is what {@link SessionView#valueOf} gave. */
  record Assign(String setting, @Nullable String value) implements Change {}

  record Reset(String setting) implements Change {}

  /** Of all but custom settings, each of which gets an {@link Assign}. */
  record ResetAll() implements Change {}

  record DiscardAll() implements Change {}

  record ForgetSequences() implements Change {}
}
