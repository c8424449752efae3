package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Sql;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A transaction's portals whose statements need more than to be passed on. */
final class Portals {
  private static final int MAX_PORTALS = 10_000;

  static final class Portal {
    final Sql sql;
    final Effects effects;

    /** The pid that it cancels or ends, or 0. */
    final int signalled;

    boolean executed;

    Portal(Sql sql, Effects effects, int signalled) {
      this.sql = sql;
      this.effects = effects;
      this.signalled = signalled;
    }
  }

  private final Transaction transaction;
  private @Nullable Map<String, Portal> byName;

  Portals(Transaction transaction) {
    this.transaction = transaction;
  }

  @Nullable Portal named(String name) {
    return byName == null ? null : byName.get(name);
  }

  void put(String name, Portal portal) {
    byName = byName == null ? new HashMap<>() : byName;
    remove(name);
    if (byName.size() >= MAX_PORTALS) {
      // SQL can close them too. What has been executed needs nothing more, open or not.
      byName.entrySet().stream()
          .filter(each -> each.getValue().executed)
          .map(Map.Entry::getKey)
          .toList()
          .forEach(this::remove);
    }
    if (byName.size() >= MAX_PORTALS) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "a transaction can have "
              + MAX_PORTALS
              + " portals that change the session and have not run; close some");
    }
    byName.put(name, portal);
    transaction.keepText(portal.sql);
  }

  void remove(String name) {
    Portal gone = byName == null ? null : byName.remove(name);
    if (gone != null) {
      transaction.dropText(gone.sql);
    }
  }
}
