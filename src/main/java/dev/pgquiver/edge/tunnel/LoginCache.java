package dev.pgquiver.edge.tunnel;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.core.auth.Grant;
import dev.pgquiver.core.earlyreply.Epoch;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.sql.SettingNames;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What an edge has learnt from logins that went through it. It is never written to disk. Any thread
 * may use it.
 */
public final class LoginCache {
  private static final int MAX_USERS = 10_000;
  private static final int MAX_GREETINGS = 10_000;

  /** {@code source} is the connection that it came through, and that would revoke it. */
  record Greeting(Map<String, String> status, Epoch source) {}

  private record User(Grant grant, long until, int options) {}

  private final Map<List<String>, User> users = bounded(MAX_USERS);

  /** The parameters that an appliance last reported, by those that the client started with. */
  private final Map<Map<String, String>, Greeting> greetings = bounded(MAX_GREETINGS);

  private volatile long revocations;

  private static <K, V> Map<K, V> bounded(int size) {
    // Evicting on the caller's thread keeps us out of the common pool of an application's JVM.
    return Caffeine.newBuilder().maximumSize(size).executor(Runnable::run).<K, V>build().asMap();
  }

  @Nullable Grant grant(Opening.Startup startup, long now) {
    User user = users.get(user(startup));
    return user == null || now - user.until > 0 || startup.isReplication() ? null : user.grant;
  }

  /** The bits of the last Options that any session of this user got. */
  int options(Opening.Startup startup) {
    User user = users.get(user(startup));
    return user == null ? 0 : user.options;
  }

  @Nullable Greeting greeting(Opening.Startup startup) {
    Greeting known = greetings.get(parameters(startup));
    String name = startup.parameters().get(SettingNames.APPLICATION);
    if (known == null || name == null || !SettingNames.isPlainApplicationName(name)) {
      return known;
    }
    Map<String, String> status = new HashMap<>(known.status);
    status.put(SettingNames.APPLICATION, name);
    return new Greeting(status, known.source);
  }

  void remember(Opening.Startup startup, Grant grant, int options, long now) {
    users.put(
        user(startup), new User(grant, now + MILLISECONDS.toNanos(grant.lifetimeMs()), options));
  }

  /** Counts the calls of {@link #forgetAll}. */
  long revocations() {
    return revocations;
  }

  /** A revocation travels on another stream, so it can overtake a greeting that it is meant for. */
  synchronized void rememberGreeting(
      Opening.Startup startup, Greeting greeting, long revocationsWhenAsked) {
    if (revocations == revocationsWhenAsked) {
      greetings.put(parameters(startup), greeting);
    }
  }

  void rememberOptions(Opening.Startup startup, int options) {
    users.computeIfPresent(user(startup), (key, user) -> new User(user.grant, user.until, options));
  }

  void forget(Opening.Startup startup) {
    users.remove(user(startup));
  }

  public synchronized void forgetAll() {
    revocations++;
    users.clear();
    greetings.clear();
  }

  private static List<String> user(Opening.Startup startup) {
    return List.of(startup.database(), startup.user());
  }

  /** Application names differ from client to client, and a plain one is reported as it is. */
  static Map<String, String> parameters(Opening.Startup startup) {
    Map<String, String> parameters = new HashMap<>(startup.parameters());
    parameters.computeIfPresent(
        SettingNames.APPLICATION,
        (key, name) -> SettingNames.isPlainApplicationName(name) ? "" : name);
    return parameters;
  }
}
