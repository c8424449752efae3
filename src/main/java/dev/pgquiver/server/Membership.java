package dev.pgquiver.server;

import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.PoolConfig.Mode;
import dev.pgquiver.config.PoolConfig.ServerRole;
import dev.pgquiver.pool.Claim;
import dev.pgquiver.pool.Lease;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.Settings;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A session's standing in its pool as the configuration changes: what it may claim, keep and stay
 * for.
 */
final class Membership {
  private final ClientRegistry host;
  private final Session session;
  private final Pool pool;

  Membership(ClientRegistry host, Session session) {
    this.host = host;
    this.session = session;
    this.pool = session.pool;
  }

  Mode mode() {
    return session.user.mode();
  }

  /** Called between transactions, which is when a session can be told things, moved or ended. */
  void whileIdle() {
    session.listening.deliver();
    session.edge.update();
    QuicConnection link = session.client.link;
    PgError removal = session.user.removal();
    if (removal != null) {
      session.end(removal);
    } else if (host.draining && !session.edge.askToMove()) {
      session.end(shuttingDown());
    } else if (link != null && link.isWornOut()) {
      session.edge.askToMove();
    }
  }

  private static PgError shuttingDown() {
    return PgError.fatal(PgError.ADMIN_SHUTDOWN, "pgquiver is shutting down; connect again");
  }

  /** What the next transaction needs. Throws a {@link PgException} if it cannot run. */
  Claim claim(@Nullable Lease held, boolean greeted) {
    PoolConfig seen = pool.config();
    PgError removal = session.user.removal();
    if (removal != null) {
      throw new PgException(removal);
    }
    if (host.draining && !session.client.edge && session.local.isIdle()) {
      throw new PgException(shuttingDown());
    }
    if (held != null && !mayKeep(held)) {
      letGo(held);
    }
    int shard = 0;
    ServerRole role =
        greeted || pool.backends.primary(0) != null ? ServerRole.PRIMARY : ServerRole.ANY;
    Routing routing = session.routing;
    Carried carried = session.carried;
    if (greeted && routing.isNeeded(pool)) {
      Lookahead batch = Lookahead.of(session.client.in.bytes(), session.next.cache, carried);
      Sql begin = session.local.heldBegin;
      shard =
          routing.shard(pool, batch.hint() != null || begin == null ? batch.hint() : begin.hint());
      ServerRole fixed = routing.fixedRole(seen);
      // A server that is kept for the whole session must be able to take its writes.
      role =
          fixed != null
              ? fixed
              : mode() == Mode.SESSION
                  ? ServerRole.PRIMARY
                  : routing.role(
                      seen, carried.settings, begin == null ? null : begin.begin(), batch.access());
      if (held != null && session.hasServer()) {
        reroute(held, shard, fixed);
      }
    }
    return new Claim(
        session,
        session.client.loop,
        session.id,
        carried.settings,
        shard,
        role,
        session.hasServer() ? held : null,
        session.now);
  }

  private void reroute(Lease held, int shard, @Nullable ServerRole fixed) {
    boolean otherShard = held.backend().config().shard() != shard;
    boolean otherRole =
        fixed != null
            && fixed != ServerRole.ANY
            && held.backend().isPrimary() != (fixed == ServerRole.PRIMARY);
    if (session.carried.pins.isEmpty()) {
      if (otherShard || otherRole) {
        session.giveBack(true);
      }
    } else if (otherShard) {
      throw new PgException(
          PgError.error(
              "55000",
              "this session is pinned to shard "
                  + held.backend().config().shard()
                  + " and cannot use another; run DISCARD ALL there first"));
    }
  }

  /** Whether a server that the session holds between transactions can stay with it. */
  boolean mayKeep(Lease held) {
    if (!held.isInService() || held.isOnFormerPrimary()) {
      return false;
    }
    return !session.carried.pins.isEmpty()
        || (mode() == Mode.SESSION && !held.isStale() && !pool.isPaused());
  }

  void letGo(Lease held) {
    if (session.carried.pins.isEmpty()) {
      session.giveBack(true);
    } else {
      throw new PgException(
          PgError.ADMIN_SHUTDOWN,
          "this session "
              + session.carried.pins.iterator().next().reason
              + " on backend \""
              + held.backend().name()
              + (held.isInService()
                  ? "\", which is no longer the primary"
                  : "\", which is out of service")
              + "; connect again");
    }
  }

  /** The parameters to greet the client with, if a server has reported them for such a login. */
  @Nullable Reported knownGreeting() {
    Reported known = session.user.loginPool().greeting(greetingKey());
    String name = plainApplicationName();
    return known == null || name == null ? known : known.with(SettingNames.APPLICATION, name);
  }

  void rememberGreeting(Reported reported) {
    session.user.loginPool().rememberGreeting(greetingKey(), reported);
  }

  /** Names differ from client to client, and a plain one is reported as it is. */
  private Settings greetingKey() {
    Settings startup = session.carried.startup;
    if (plainApplicationName() == null) {
      return startup;
    }
    Map<String, String> values = new HashMap<>(startup.values());
    values.put(SettingNames.APPLICATION, "\0");
    return Settings.of(values);
  }

  private @Nullable String plainApplicationName() {
    String name = session.carried.startup.values().getOrDefault(SettingNames.APPLICATION, "");
    return SettingNames.isPlainApplicationName(name) ? name : null;
  }

  boolean answersBegin() {
    return pool.config().earlyBegin() && mode() != Mode.STATEMENT;
  }

  /** Whether the next batch may belong on another server, so that it must not be pipelined. */
  boolean choosesEachBatch() {
    return session.routing.isNeeded(pool) || mode() == Mode.STATEMENT;
  }

  void pin(Set<Pin> pins) {
    int change = (pins.isEmpty() ? 0 : 1) - (session.carried.pins.isEmpty() ? 0 : 1);
    if (change != 0) {
      pool.stats.pinned.addAndGet(change);
    }
    if (change > 0) {
      session.traffic.pins++;
    }
    session.carried.pins = Set.copyOf(pins);
  }

  /** An unnamed statement that was too long to keep pins its server until the next replaces it. */
  void pinLargeStatement() {
    Carried carried = session.carried;
    boolean large = carried.unnamed != null && carried.unnamed.oversized;
    if (large == carried.pins.contains(Pin.LARGE_STATEMENT)) {
      return;
    }
    Set<Pin> pins = new HashSet<>(carried.pins);
    if (!pins.remove(Pin.LARGE_STATEMENT)) {
      pins.add(Pin.LARGE_STATEMENT);
    }
    pin(pins);
  }

  void resign() {
    pin(Set.of());
    session.listening.remove(session.listening.channels());
    pool.dismiss(session.user);
  }
}
