package dev.pgquiver.pool;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.Settings;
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

  Greetings(@Nullable LoginState basis) {
    this.basis = basis;
  }

  boolean goWith(LoginState latest) {
    return basis != null
        && basis.reported() == latest.reported()
        && basis.defaults().isSameAs(latest.defaults());
  }

  @Nullable Reported get(Settings settings) {
    return known.getIfPresent(settings);
  }

  void put(Settings settings, Reported reported) {
    known.put(settings, reported);
  }
}
