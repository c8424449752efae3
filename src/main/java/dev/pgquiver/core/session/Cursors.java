package dev.pgquiver.core.session;

import dev.pgquiver.core.sql.CursorUse;
import dev.pgquiver.core.sql.Sql;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The statements behind a transaction's portals and cursors, which share their names. Rows that are
 * fetched later count for that statement.
 */
final class Cursors {
  /** Beyond this, the oldest is forgotten. */
  private static final int MAX_NAMED = 1_000;

  private final Transaction transaction;
  private @Nullable Sql unnamed;
  private @Nullable Map<String, Sql> named;

  Cursors(Transaction transaction) {
    this.transaction = transaction;
  }

  @Nullable Sql get(String name) {
    return name.isEmpty() ? unnamed : named == null ? null : named.get(name);
  }

  /** Returns the statement whose cursor this one reads; else the statement itself. */
  Sql behind(Sql sql) {
    CursorUse use = sql.cursor();
    Sql declared = use == null || use.declares() ? null : get(use.name());
    return declared == null ? sql : declared;
  }

  void noteRun(Sql sql) {
    CursorUse use = sql.cursor();
    if (use != null && use.declares()) {
      put(use.name(), sql);
    }
  }

  void put(String name, Sql sql) {
    if (name.isEmpty()) {
      unnamed = sql;
      return;
    }
    named = named == null ? new LinkedHashMap<>() : named;
    remove(name);
    if (named.size() >= MAX_NAMED) {
      remove(named.keySet().iterator().next());
    }
    named.put(name, sql);
    transaction.keepText(sql);
  }

  void remove(String name) {
    Sql gone = named == null ? null : named.remove(name);
    if (gone != null) {
      transaction.dropText(gone);
    }
  }
}
