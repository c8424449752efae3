package dev.pgquiver.appliance.rules;

import dev.pgquiver.appliance.usage.HiddenKeys;
import dev.pgquiver.core.sql.Outline;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.StatementKey;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The rules of one pool at one time, always in the same order. Any thread may use it. */
public final class RuleSet {
  public static final RuleSet NONE = new RuleSet(List.of(), new HiddenKeys(new byte[0]));

  private static final int MAX_KNOWN = 10_000;

  private final List<ActiveRule> all;
  private final HiddenKeys hiddenKeys;
  private final Map<Long, List<ActiveRule>> byOutline = new ConcurrentHashMap<>();

  RuleSet(List<ActiveRule> all, HiddenKeys hiddenKeys) {
    this.all = all;
    this.hiddenKeys = hiddenKeys;
  }

  public List<ActiveRule> all() {
    return all;
  }

  /** Those that name this statement, or none in particular. */
  public List<ActiveRule> on(Sql sql) {
    // An edge may have answered these already.
    if (sql.utilities() != null) {
      return List.of();
    }
    List<ActiveRule> known = byOutline.get(sql.outline());
    if (known == null) {
      known =
          StatementKey.isHousekeeping(sql)
              ? List.of()
              : all.stream().filter(each -> matches(each.rule.statement(), sql)).toList();
      if (byOutline.size() >= MAX_KNOWN) {
        byOutline.clear();
      }
      // Less is known of an oversized text than of a short one with its outline.
      if (sql.key() == null) {
        byOutline.put(sql.outline(), known);
      }
    }
    return known;
  }

  private boolean matches(@Nullable String key, Sql sql) {
    return key == null
        || (HiddenKeys.isHidden(key)
            ? key.equals(hiddenKeys.hide(Outline.of(sql)))
            : StatementKey.matches(key, sql));
  }

  /** Whether it denies what the other does not. */
  public boolean deniesMoreThan(RuleSet other) {
    return all.stream().anyMatch(each -> each.rule.denies() && !other.all.contains(each));
  }
}
