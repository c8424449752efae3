package dev.pgquiver.appliance.rules;

import dev.pgquiver.appliance.usage.HiddenKeys;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Rule;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * All rules in force on this appliance. Those of the wildcard hold for the pools that it makes too.
 */
public final class RuleBook {
  /** Where a rule stands. */
  public record Place(String pool, String name) {}

  /** Decides how much of a limit this appliance may use. */
  public interface Sharing {
    void configure(ActiveRule limit, int maxServers);
  }

  private static final Comparator<ActiveRule> ORDER =
      Comparator.<ActiveRule, String>comparing(each -> each.pool).thenComparing(each -> each.name);

  private final HiddenKeys hiddenKeys;
  private volatile Sharing sharing = ActiveRule::setLimit;
  private volatile List<ActiveRule> all = List.of();

  public RuleBook(HiddenKeys hiddenKeys) {
    this.hiddenKeys = hiddenKeys;
  }

  public void shareWith(Sharing fleet) {
    sharing = fleet;
  }

  public List<ActiveRule> all() {
    return all;
  }

  /** A rule that only gets another limit or expiry keeps its counts, and its line. */
  public synchronized void replace(Map<Place, Rule> wanted) {
    Map<Place, Rule> fresh = new HashMap<>(wanted);
    List<ActiveRule> next = new ArrayList<>();
    for (ActiveRule each : all) {
      Place place = new Place(each.pool, each.name);
      Rule rule = fresh.get(place);
      if (rule != null && rule.isLike(each.rule)) {
        each.rule = rule;
        next.add(each);
        fresh.remove(place);
      }
    }
    fresh.forEach((place, rule) -> next.add(new ActiveRule(place.pool, place.name, rule)));
    next.sort(ORDER);
    all = List.copyOf(next);
    for (ActiveRule each : next) {
      Integer maxServers = each.rule.maxServers();
      if (maxServers != null) {
        sharing.configure(each, maxServers);
      }
    }
  }

  /** Returns {@code before} if that is still the pool's set. */
  public RuleSet of(String pool, boolean fromWildcard, RuleSet before) {
    List<ActiveRule> own =
        all.stream()
            .filter(
                each ->
                    each.pool.equals(pool) || (fromWildcard && each.pool.equals(Config.WILDCARD)))
            .toList();
    return own.isEmpty()
        ? RuleSet.NONE
        : own.equals(before.all()) ? before : new RuleSet(own, hiddenKeys);
  }
}
