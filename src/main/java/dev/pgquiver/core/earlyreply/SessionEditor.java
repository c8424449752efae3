package dev.pgquiver.core.earlyreply;

import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What a {@link SessionChange} can do to a session. The appliance's session and an edge's copy of
 * it both offer this. An empty method concerns state that only one of them keeps.
 */
public interface SessionEditor {
  void prepare(SessionChange.Prepare statement);

  void close(String name);

  void closeNamedStatements();

  /** The value is what {@link SessionView#valueOf} gave. */
  void assign(String setting, @Nullable String value);

  /** Gives it the value that it had at startup. */
  void reset(String setting);

  /** The same for every setting that passes this test. */
  void resetAll(Predicate<String> concerned);

  default void discardAll() {
    closeNamedStatements();
    resetAll(setting -> true);
  }

  default void forgetSequences() {}

  default void noteVouched(String name, byte[] description) {}

  default void begin() {}

  default void savepoint(String name) {}

  default void release(String savepoint) {}
}
