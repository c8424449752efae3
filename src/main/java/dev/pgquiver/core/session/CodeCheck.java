package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.catalog.Reach;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.PendingEffects;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Makes up for a catalog that was behind. A transaction's statements are judged by the catalog as
 * it was last read, and its server is then asked for the versions of the code that they reached. If
 * one is new, the catalog is read again while the server is still the session's, and the statements
 * are judged anew.
 */
final class CodeCheck {
  /** The weight of the statements that are kept to be judged again. */
  private static final int MAX_WEIGHT = 1 << 20;

  private final Transaction transaction;
  private @Nullable Catalog judgedBy;
  private @Nullable Sql first;

  /** The statements after the first, one for each outline. */
  private @Nullable Map<Long, Sql> later;

  private int weight;
  private boolean refreshed;

  CodeCheck(Transaction transaction) {
    this.transaction = transaction;
  }

  /** A statement has been judged by this catalog, and is about to run. */
  void note(Sql sql, Catalog catalog) {
    if (sql.runs().mentions().length == 0 || sql == first) {
      return;
    }
    if (first == null) {
      first = sql;
      judgedBy = catalog;
    } else if (weight <= MAX_WEIGHT) {
      later = later == null ? new HashMap<>() : later;
      if (later.putIfAbsent(sql.outline(), sql) == null) {
        weight += sql.weight();
        transaction.keepText(sql);
      }
    }
  }

  /** Whether the catalog has changed while the transaction ran. */
  boolean isBehind(Catalog current) {
    return judgedBy != null && !judgedBy.equals(current);
  }

  /** All that its statements do by this catalog. */
  Reach judgeAgain(Catalog current) {
    judgedBy = current;
    Reach reach = current.reachOf(requireNonNull(first));
    for (Sql sql : later == null ? List.<Sql>of() : later.values()) {
      reach = reach.plus(current.reachOf(sql));
    }
    return weight > MAX_WEIGHT ? reach.plus(Effects.OPAQUE) : reach;
  }

  /** Whether it has met code that the catalog does not know. */
  boolean hasFoundChange() {
    InspectionResult inspected = transaction.inspected();
    Catalog catalog = judgedBy;
    return inspected != null
        && catalog != null
        && !inspected.marks.stream().allMatch(catalog::knows);
  }

  /** Whether the catalog must be read before the transaction is settled. That happens once. */
  boolean takeRefresh() {
    PendingEffects effects = transaction.effectsIfAny();
    boolean needed =
        !refreshed
            && first != null
            && effects != null
            && ((effects.has(PendingEffects.Flag.CHANGES_EFFECTS) && !effects.isRolledBack())
                || hasFoundChange());
    refreshed |= needed;
    return needed;
  }
}
