package dev.pgquiver.core.state;

import com.github.benmanes.caffeine.cache.Interner;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.memory.SharedCharge;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Sql;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * One copy of each prepared statement's text for all sessions that have it. Any thread may use it.
 */
public final class SharedTexts {
  private record Name(StatementCache.Key key, Dialect dialect) {}

  record Text(Sql sql, StatementCache.Key key, SharedCharge charge) {}

  private final Map<Name, Text> texts = new ConcurrentHashMap<>();
  private final Interner<String> names = Interner.newWeakInterner();
  private final MemoryBudget budget;

  public SharedTexts(MemoryBudget budget) {
    this.budget = budget;
  }

  public MemoryBudget budget() {
    return budget;
  }

  Text take(Sql sql, StatementCache.Key key) {
    return texts.compute(
        new Name(key, sql.dialect()),
        (name, known) -> {
          if (known == null) {
            // Its types are kept twice: as the client gave them, and as a server reports them.
            int types = 2 * (key.size() - sql.text().length);
            return new Text(sql, key, new SharedCharge(budget, sql.weight() + types + 200));
          }
          known.charge.retain();
          return known;
        });
  }

  void giveBack(Text text) {
    texts.computeIfPresent(
        new Name(text.key, text.sql.dialect()),
        (name, known) -> known.charge.release() ? null : known);
  }

  /** Drivers give their statements the same names in every session. */
  String name(String name) {
    return names.intern(name);
  }
}
