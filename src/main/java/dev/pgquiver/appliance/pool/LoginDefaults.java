package dev.pgquiver.appliance.pool;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.github.benmanes.caffeine.cache.Interner;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.Settings;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What a role and a database give a new session. Logins to one backend share one object for as long
 * as that stays the same. Any thread may read it.
 */
final class LoginDefaults {
  private static final Interner<Map<String, String>> VALUES = Interner.newWeakInterner();
  private static final Interner<Set<String>> NAMES = Interner.newWeakInterner();

  /** The role that logged in. {@code serverStart} tells clusters apart, whose OIDs differ. */
  record Role(String oid, boolean superuser, String serverStart) {}

  /** Shared by all the defaults that one role has had. */
  private static final class History {
    volatile boolean dropped;

    /** What the server's configuration gave each setting, when last no default hid that. */
    volatile Map<String, String> configured = Map.of();
  }

  private record Digested(Map<String, String> values, String digest) {}

  private volatile @Nullable Digested digested;

  /** What ALTER ROLE and ALTER DATABASE have set. */
  private final Map<String, String> own;

  /** The settings that the role may not set. */
  private final Set<String> privileged;

  /** The names that have had a default, now or earlier. */
  private volatile Set<String> watched;

  /** What RESET gives for each setting that pg_settings lists. It follows reloads. */
  private volatile Map<String, String> values;

  private volatile Role role;
  private volatile long idleLimitMs;
  private volatile History history = new History();
  private final @Nullable String ownIdleLimit;

  LoginDefaults(
      Role role, Map<String, String> own, Map<String, String> values, Set<String> privileged) {
    this.role = role;
    this.own = Map.copyOf(own);
    this.watched = this.own.keySet();
    this.values = VALUES.intern(Map.copyOf(values));
    this.privileged = NAMES.intern(Set.copyOf(privileged));
    this.idleLimitMs = Settings.milliseconds(values.getOrDefault(SettingNames.IDLE_LIMIT, "0"));
    noteConfigured();
    this.ownIdleLimit = own.get(SettingNames.IDLE_LIMIT);
  }

  /** Equal, on any appliance, for logins that are given the same. */
  String digest() {
    Map<String, String> current = values;
    Digested known = digested;
    if (known == null || known.values != current) {
      String all = List.of(role.oid, new TreeMap<>(own), new TreeMap<>(current)).toString();
      known =
          new Digested(
              current, HexFormat.of().formatHex(Crypto.sha256(all.getBytes(UTF_8)), 0, 16));
      digested = known;
    }
    return known.digest;
  }

  @Nullable String valueOf(String name) {
    return values.get(name);
  }

  Set<String> watched() {
    return watched;
  }

  boolean isPrivileged(String name) {
    return privileged.contains(name);
  }

  boolean maySet(String name) {
    return !isPrivileged(name)
        && (values.containsKey(name)
            || SettingNames.isCustom(name)
            || name.equals(SettingNames.ROLE));
  }

  /** Whether its role has been dropped, and another made under the same name. */
  boolean isOfDroppedRole() {
    return history.dropped;
  }

  /** A login can see a default that the catalog has just lost, so former names count too. */
  boolean isSameAs(LoginDefaults other) {
    return role.oid.equals(other.role.oid)
        && role.superuser == other.role.superuser
        && own.equals(other.own)
        && watched.stream()
            .allMatch(name -> Objects.equals(values.get(name), other.values.get(name)));
  }

  /** Returns the defaults that hold after a later login has found these. */
  LoginDefaults followedBy(LoginDefaults found) {
    if (isSameAs(found)) {
      values = found.values;
      role = found.role;
      idleLimitMs = found.idleLimitMs;
      noteConfigured();
      return this;
    }
    if (role.serverStart.equals(found.role.serverStart) && !role.oid.equals(found.role.oid)) {
      history.dropped = !role.oid.isEmpty() && !found.role.oid.isEmpty();
    } else {
      found.history = history;
      found.noteConfigured();
    }
    Set<String> names = new HashSet<>(found.watched);
    watched.stream().limit(Settings.MAX_COUNT).forEach(names::add);
    found.watched = Set.copyOf(names);
    return found;
  }

  private void noteConfigured() {
    Map<String, String> before = history.configured;
    Map<String, String> next = new HashMap<>(values);
    own.keySet().forEach(name -> next.compute(name, (key, hidden) -> before.get(key)));
    history.configured = VALUES.intern(Map.copyOf(next));
  }

  long idleLimitMs() {
    return idleLimitMs;
  }

  boolean hasIdleLimitOf(LoginDefaults other) {
    return Objects.equals(ownIdleLimit, other.ownIdleLimit);
  }

  /** The values that a session with these defaults has, and a server with those has not. */
  Map<String, String> missingFrom(LoginDefaults other) {
    Set<String> names = new HashSet<>(own.keySet());
    names.addAll(other.own.keySet());
    // The pool enforces the idle limit itself.
    names.remove(SettingNames.IDLE_LIMIT);
    Map<String, String> missing = new HashMap<>();
    for (String name : names) {
      String mine = valueOf(name, other);
      if (mine != null
          && !Objects.equals(own.get(name), other.own.get(name))
          && !mine.equals(other.own.get(name))
          && SettingNames.outlivesTransaction(name)) {
        missing.put(name, mine);
      }
    }
    return missing;
  }

  private @Nullable String valueOf(String name, LoginDefaults other) {
    String value = own.getOrDefault(name, history.configured.get(name));
    if (value != null || other.values.containsKey(name)) {
      return value;
    }
    // Nothing removes a custom setting, and RESET too leaves it empty.
    return name.equals(SettingNames.ROLE) ? "none" : SettingNames.isCustom(name) ? "" : null;
  }

  /** The same, but with the other's defaults for these settings. */
  LoginDefaults withThoseOf(LoginDefaults other, Set<String> names) {
    Map<String, String> mixedOwn = new HashMap<>(own);
    Map<String, String> mixedValues = new HashMap<>(values);
    for (String name : names) {
      mixedOwn.compute(name, (key, hidden) -> other.own.get(key));
      mixedValues.compute(name, (key, hidden) -> other.values.get(key));
    }
    return new LoginDefaults(role, mixedOwn, mixedValues, privileged);
  }
}
