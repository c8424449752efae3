package dev.pgquiver.appliance.pool;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.Settings;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What servers have reported under each set of startup settings. It is replaced whole when that may
 * have changed, so a greeting that was on its way then is not kept. Any thread may use it.
 */
final class Greetings {
  private static final int MAX_COUNT = 256;

  private final Cache<Settings, Reported> known =
      Caffeine.newBuilder().maximumSize(MAX_COUNT).executor(Runnable::run).build();

  /** The login without settings that they go with, once one is known. */
  private final @Nullable LoginState basis;

  private final @Nullable String connectQuery;

  Greetings() {
    this(null, null);
  }

  private Greetings(@Nullable LoginState basis, @Nullable String connectQuery) {
    this.basis = basis;
    this.connectQuery = connectQuery;
  }

  /**
   * Those that hold after this login. What has changed is filled in where it can be, so that a
   * login goes on needing no server while all are busy.
   *
   * @param query the connect query, which may hide a change
   */
  Greetings after(LoginState latest, @Nullable String query) {
    if (basis != null
        && basis.reported() == latest.reported()
        && Objects.equals(connectQuery, query)) {
      return this;
    }
    Greetings next = new Greetings(latest, query);
    if (basis != null
        && connectQuery == null
        && query == null
        && basis.trigger() == LoginState.Trigger.NONE
        && latest.trigger() == LoginState.Trigger.NONE
        && basis.reported().values().keySet().equals(latest.reported().values().keySet())) {
      Map<String, String> changes = new HashMap<>();
      latest.reported().forEachChangeFrom(basis.reported(), changes::put);
      known.asMap().forEach((settings, greeting) -> next.carryOver(settings, greeting, changes));
    }
    return next;
  }

  private void carryOver(Settings settings, Reported greeting, Map<String, String> changes) {
    for (String name : settings.values().keySet()) {
      if (changes.keySet().stream().anyMatch(parameter -> SettingNames.reports(parameter, name))) {
        return;
      }
    }
    Map<String, String> values = new HashMap<>(greeting.values());
    values.putAll(changes);
    put(settings, Reported.of(values));
  }

  @Nullable Reported get(Settings settings) {
    return known.getIfPresent(settings);
  }

  void put(Settings settings, Reported reported) {
    known.put(settings, reported);
  }
}
