package dev.pgquiver.client;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.auth.Grant;
import dev.pgquiver.protocol.Opening;
import dev.pgquiver.sql.SettingNames;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** What an edge has learnt from logins that went through it. It is never written to disk. */
final class Memory {
  private static final int MAX_ENTRIES = 10_000;

  /** How an appliance last greeted a client with the same parameters. */
  record Greeting(Map<String, String> status, boolean earlyBegin) {}

  private record Held(Grant grant, long until) {}

  private final Map<List<String>, Held> grants = new ConcurrentHashMap<>();
  private final Map<Map<String, String>, Greeting> greetings = new ConcurrentHashMap<>();

  @Nullable Grant grant(Opening.Startup startup) {
    Held held = grants.get(user(startup));
    return held == null || System.nanoTime() - held.until > 0 || startup.isReplication()
        ? null
        : held.grant;
  }

  @Nullable Greeting greeting(Opening.Startup startup) {
    Greeting known = greetings.get(parameters(startup));
    String name = startup.parameters().get(SettingNames.APPLICATION);
    if (known == null || name == null || !SettingNames.isPlainApplicationName(name)) {
      return known;
    }
    Map<String, String> status = new HashMap<>(known.status);
    status.put(SettingNames.APPLICATION, name);
    return new Greeting(status, known.earlyBegin);
  }

  void remember(Opening.Startup startup, Grant grant, Greeting greeting) {
    if (grants.size() + greetings.size() > MAX_ENTRIES) {
      forgetAll();
    }
    grants.put(
        user(startup),
        new Held(grant, System.nanoTime() + MILLISECONDS.toNanos(grant.lifetimeMs())));
    greetings.put(parameters(startup), greeting);
  }

  void forget(Opening.Startup startup) {
    grants.remove(user(startup));
  }

  void forgetAll() {
    grants.clear();
    greetings.clear();
  }

  private static List<String> user(Opening.Startup startup) {
    return List.of(startup.database(), startup.user());
  }

  /** Application names differ from client to client, and a plain one is reported as it is. */
  private static Map<String, String> parameters(Opening.Startup startup) {
    Map<String, String> parameters = new HashMap<>(startup.parameters());
    parameters.computeIfPresent(
        SettingNames.APPLICATION,
        (key, name) -> SettingNames.isPlainApplicationName(name) ? "" : name);
    return parameters;
  }
}
