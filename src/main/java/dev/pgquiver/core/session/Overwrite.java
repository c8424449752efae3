package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Settings;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A batch that only replaces a custom setting, as one that names a request's tenant does. It cannot
 * read the old value, so a server that lacks only that needs no replay.
 *
 * <p>Until it has succeeded, the server has another session's value: nothing else of the client's
 * may run there, and nothing may be read from there.
 */
final class Overwrite {
  /** Unspecified, text, unknown and varchar. Any other type could bring code with it. */
  private static final Set<Integer> TEXT_TYPES = Set.of(0, 25, 705, 1043);

  private boolean ran;

  private Overwrite() {}

  /** Null unless the batch at hand replaces all that the server's settings lack. */
  static @Nullable Overwrite of(
      ClientStream client, SessionState session, Settings onServer, Catalog catalog) {
    if (onServer == session.settings() || client.answered != null) {
      return null;
    }
    try {
      Sql sql = client.text();
      String setting = sql == null ? null : catalog.echoOf(sql);
      return sql != null
              && setting != null
              && SettingNames.isCustom(setting)
              && onServer.differsOnlyIn(setting, session.settings())
              && catalog.isUnprivileged(setting)
              && catalog.effectsOf(sql).bits() == 0
              && (client.in.type() == 'Q' || runsWithText(client, sql))
          ? new Overwrite()
          : null;
    } catch (PgException malformed) {
      // It is refused when its turn comes.
      return null;
    }
  }

  /** Whether the batch at hand runs only this statement, and all its parameters are text. */
  private static boolean runsWithText(ClientStream client, Sql sql) {
    MessageBatch batch = client.runOf(sql);
    if (batch == null) {
      return false;
    }
    int[] parsed = batch.parsedTypes();
    return areText(parsed != null ? parsed : requireNonNull(client.boundStatement()).types());
  }

  private static boolean areText(int[] types) {
    for (int type : types) {
      if (!TEXT_TYPES.contains(type)) {
        return false;
      }
    }
    return true;
  }

  void noteRow() {
    ran = true;
  }

  /** Ask once the batch has been answered. */
  boolean hasSucceeded(@Nullable PendingEffects effects) {
    return ran && effects != null && !effects.has(PendingEffects.Flag.ROLLED_BACK);
  }
}
