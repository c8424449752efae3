package dev.pgquiver.catalog;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.sql.Code;
import dev.pgquiver.sql.Effect;
import dev.pgquiver.sql.Effects;
import dev.pgquiver.sql.Names;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Sql.Access;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What each name in a database may do to the session that uses it. Schemas and overloads are not
 * told apart: a name stands for all that bear it.
 */
public final class Catalog {
  /** For a database that has not been read. */
  public static final Catalog MISSING =
      new Catalog(
          new NameMap<>(Map.of()), Map.of(), new NameMap<>(Map.of()), Set.of(), Set.of(), true);

  /** The name under which event triggers are kept, which no identifier can be. */
  static final String ANY_DDL = "";

  private static final long DDL = Names.hash(ANY_DDL);

  /** What a statement cannot do on a replica, or the session could not keep there. */
  private static final Effects NEEDS_PRIMARY =
      Effects.of(
          Effect.LOCKS,
          Effect.TEMPORARY,
          Effect.CURSOR,
          Effect.PREPARES,
          Effect.LISTENS,
          Effect.NOTIFIES,
          Effect.READS_SEQUENCES);

  /** What DDL does by itself, as opposed to what it can pass on to other statements. */
  private static final Effects DEFINING =
      Effects.of(
          Effect.CHANGES_SCHEMA,
          Effect.CHANGES_DEFAULTS,
          Effect.CHANGES_RIGHTS,
          Effect.RENAMES,
          Effect.TEMPORARY,
          Effect.RELEASES);

  private static final Effects DEFINES_CODE = Effects.OPAQUE.plus(Effects.of(Effect.DEFINES_CODE));

  /** Every function and keyword, and whether it only reads. */
  private final NameMap<Boolean> callable;

  private final NameMap<Effects> calls;
  private final NameMap<Effects> mentions;
  private final NameMap<Effects> writes;

  /** The use of each name by which it may write, or take a lock that a reader does not. */
  private final NameMap<Use> lockers;

  private final Set<String> customSettings;
  private final Set<String> privilegedSettings;
  private final boolean shadowsSetConfig;
  private final boolean current;

  Catalog(
      NameMap<Boolean> callable,
      Map<Use, Map<Long, Effects>> effects,
      NameMap<Use> lockers,
      Set<String> customSettings,
      Set<String> privilegedSettings,
      boolean shadowsSetConfig) {
    this.callable = callable;
    this.lockers = lockers;
    this.calls = new NameMap<>(effects.getOrDefault(Use.CALL, Map.of()));
    this.mentions = new NameMap<>(effects.getOrDefault(Use.MENTION, Map.of()));
    this.writes = new NameMap<>(effects.getOrDefault(Use.WRITE, Map.of()));
    this.customSettings = customSettings;
    this.privilegedSettings = privilegedSettings;
    this.shadowsSetConfig = shadowsSetConfig;
    this.current = !callable.isEmpty();
  }

  private Catalog(Catalog last, Set<String> customSettings) {
    this.callable = last.callable;
    this.lockers = last.lockers;
    this.calls = last.calls;
    this.mentions = last.mentions;
    this.writes = last.writes;
    this.customSettings = customSettings;
    this.privilegedSettings = last.privilegedSettings;
    this.shadowsSetConfig = true;
    this.current = false;
  }

  /** The same when it may be out of date, so that any statement that runs code counts as opaque. */
  public Catalog stale(Set<String> moreSettings) {
    return new Catalog(
        this,
        Stream.concat(moreSettings.stream().filter(SettingNames::isCustom), customSettings.stream())
            .distinct()
            .limit(CatalogBuilder.MAX_CUSTOM_SETTINGS)
            .collect(Collectors.toUnmodifiableSet()));
  }

  public boolean isCurrent() {
    return current;
  }

  /** Whether every name leaves what it left in the other. */
  public boolean hasEffectsOf(Catalog other) {
    return calls.equals(other.calls)
        && mentions.equals(other.mentions)
        && writes.equals(other.writes);
  }

  /** All that a statement may leave: by its own words, and through what it names. */
  public Effects effectsOf(Sql sql) {
    Effects effects = effectsOf(sql.runs());
    if (!effects.has(Effect.CHANGES_SCHEMA) && !sql.has(Effect.TEMPORARY)) {
      return effects;
    }
    Effects defined = effectsOf(sql.defines());
    boolean passesOn =
        !defined.without(DEFINING).isEmpty()
            || (effects.has(Effect.PASSES_ON) && !(writes.isEmpty() && mentions.isEmpty()));
    if (passesOn || effects.has(Effect.CHANGES_EFFECTS)) {
      Set<String> settings =
          defined.settings().stream()
              .filter(SettingNames::isCustom)
              .collect(Collectors.toUnmodifiableSet());
      // The rest of its transaction may use what it defines.
      effects = effects.plus(DEFINES_CODE).plus(new Effects(0, settings));
      effects =
          effects.has(Effect.CHANGES_SCHEMA)
              ? effects.plus(Effects.of(Effect.CHANGES_EFFECTS))
              : effects;
    }
    return effects.plus(requireNonNullElse(writes.get(DDL), Effects.NONE));
  }

  private Effects effectsOf(Code code) {
    Effects effects = code.effects();
    for (long name : code.calls()) {
      effects = callable.get(name) == null ? effects.plus(Effects.OPAQUE) : effects;
    }
    effects = plus(plus(effects, calls, code.calls()), calls, code.likeCalls());
    effects = plus(effects, mentions, code.mentions());
    effects = code.writes() ? plus(effects, writes, code.mentions()) : effects;
    return current || code.mentions().length == 0 ? effects : effects.plus(Effects.OPAQUE);
  }

  private static Effects plus(Effects effects, NameMap<Effects> map, long[] names) {
    if (map.isEmpty()) {
      return effects;
    }
    Effects all = effects;
    for (long name : names) {
      Effects more = map.get(name);
      all = more == null ? all : all.plus(more);
    }
    return all;
  }

  /** Whether all that it calls is built in, and only reads. */
  public boolean onlyReads(Sql sql) {
    for (long name : sql.runs().calls()) {
      if (!Boolean.TRUE.equals(callable.get(name))) {
        return false;
      }
    }
    for (long name : sql.runs().likeCalls()) {
      if (Boolean.FALSE.equals(callable.get(name))) {
        return false;
      }
    }
    return true;
  }

  /** Whether nothing that it names writes or locks. What has effects is not covered. */
  public boolean takesOnlyReadersLocks(Sql sql) {
    for (long name : sql.runs().mentions()) {
      if (lockers.get(name) == Use.MENTION) {
        return false;
      }
    }
    return current
        && !lockers.hasAny(sql.runs().calls())
        && !lockers.hasAny(sql.runs().likeCalls());
  }

  /** What a statement asks of a server. In doubt, it is a write. */
  public Access accessOf(Sql sql) {
    Effects effects = effectsOf(sql);
    // What is only unknown can still go where the client has declared that it only reads.
    boolean unknown = effects.has(Effect.OPAQUE);
    if ((unknown ? sql.runs().effects() : effects).hasAnyOf(NEEDS_PRIMARY)) {
      return Access.PRIMARY;
    }
    return sql.access() == Access.READ && (unknown || !onlyReads(sql))
        ? Access.UNKNOWN
        : sql.access();
  }

  /** The custom settings that any code in the database names, which no view of the server lists. */
  public Set<String> customSettings() {
    return customSettings;
  }

  /**
   * The statement's {@link Sql#echoed} setting, unless its call may run the database's own code.
   */
  public @Nullable String echoOf(Sql sql) {
    return shadowsSetConfig ? null : sql.echoed();
  }

  /** Whether setting this takes a superuser's rights. */
  public boolean isPrivileged(String setting) {
    return privilegedSettings.contains(setting);
  }

  /** Whether it is known not to, which no DDL changes. */
  public boolean isUnprivileged(String setting) {
    return !callable.isEmpty() && !isPrivileged(setting);
  }
}
