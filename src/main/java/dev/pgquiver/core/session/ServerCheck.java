package dev.pgquiver.core.session;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Reference;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.FollowUp;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.ServerNeeds;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Settings;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Says what a transaction needs of its server, from the messages with which it opens. */
final class ServerCheck {
  private static final Set<String> ALL = Set.of(Reference.ANY);

  private static final Effects PINNING =
      Effects.LASTING.plus(
          Effects.of(Effect.TEMPORARY, Effect.LOCKS, Effect.CURSOR, Effect.PREPARES));

  private ServerCheck() {}

  /** Null if this server will do. */
  static @Nullable ServerNeeds unmet(
      BorrowedServer server,
      ClientStream client,
      SessionState session,
      PoolView pool,
      boolean begun) {
    try {
      return unmetByFirstBatch(server, client, session, pool, begun);
    } catch (PgException malformed) {
      // It is refused when its turn comes.
      return unmet(new ServerNeeds(session, Set.of(), Set.of(), false), server.state());
    }
  }

  private static @Nullable ServerNeeds unmetByFirstBatch(
      BorrowedServer server,
      ClientStream client,
      SessionState session,
      PoolView pool,
      boolean begun) {
    ServerState state = server.state();
    if (state.hasPrivateLogin()) {
      return unmet(ServerNeeds.ownLogin(session), state);
    }
    if (session.reported() == Reported.NONE) {
      return unmet(
          new ServerNeeds(
              session,
              Set.of(),
              Set.of(),
              session.settings().values().containsKey(SettingNames.TEMP_BUFFERS)),
          state);
    }
    Catalog catalog = pool.catalog(server.shard());
    Sql first = client.text();
    boolean opensBlock = begun || (first != null && first.opensBlock());
    if (!opensBlock
        && first != null
        && first.runs().effects().references().isEmpty()
        && catalog.resets().isEmpty()
        && !pool.precedes(FollowUp.RESET_IN_CODE, session.startupKey())
        && !ServerNeeds.hasForeignTraces(state, session)) {
      return null;
    }
    Effects effects = client.lookAhead().effects(catalog);
    // What a block will run later is not known yet, but those of the same application may have
    // shown it.
    boolean pins =
        effects.hasAnyOf(PINNING)
            && !effects.has(Effect.OPAQUE)
            && !effects.has(Effect.CHANGES_SCHEMA);
    boolean resetsLater =
        (opensBlock || pins || effects.has(Effect.RUNS_TEXT))
            && pool.precedes(FollowUp.RESET_IN_CODE, session.startupKey());
    boolean setsTempBuffers =
        state.usedTemporary()
            && (session.settings().values().containsKey(SettingNames.TEMP_BUFFERS)
                || effects.settings().contains(SettingNames.TEMP_BUFFERS)
                || (opensBlock && pool.precedes(FollowUp.TEMP_BUFFERS, session.startupKey())));
    if (effects.references().isEmpty()
        && !pins
        && !resetsLater
        && !setsTempBuffers
        && state.startup() == Settings.NONE) {
      return null;
    }
    // A session that is pinned cannot choose again, so its server must suit whatever it may do.
    Set<String> resets =
        new HashSet<>(resetsLater ? ALL : effects.named(Reference.Kind.RESETS_SETTING));
    resets.addAll(pins ? catalog.resets() : Set.of());
    return unmet(
        new ServerNeeds(
            session,
            ServerNeeds.startupSettings(session, resets),
            pins ? ALL : readsFirst(effects),
            setsTempBuffers),
        state);
  }

  private static @Nullable ServerNeeds unmet(ServerNeeds needs, ServerState server) {
    return needs.isMetBy(server) ? null : needs;
  }

  /** A batch that both sets and reads a setting is taken to do so in that order. */
  private static Set<String> readsFirst(Effects effects) {
    Set<String> made = effects.named(Reference.Kind.DEFINES_SETTING);
    return made.contains(Reference.ANY)
        ? Set.of()
        : effects.named(Reference.Kind.READS_SETTING).stream()
            .filter(name -> !made.contains(name) && !effects.settings().contains(name))
            .collect(Collectors.toSet());
  }
}
