package dev.pgquiver.core.routing;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.PoolConfig.ReadRouting;
import dev.pgquiver.core.config.PoolConfig.ServerRole;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.sql.Begin;
import dev.pgquiver.core.sql.RoutingCommand;
import dev.pgquiver.core.sql.RoutingCommand.Subject;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Sql.Access;
import dev.pgquiver.core.state.Settings;
import io.netty.buffer.ByteBuf;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** Where a session's next transaction goes: the step before a server is borrowed. */
public final class Routing {
  private static final int UNSET = -1;
  private static final int ANY = -2;

  private @Nullable ServerRole role;
  private @Nullable Boolean primaryReads;
  private int shard = UNSET;
  private @Nullable Long key;
  private boolean arrived;

  /** Carries out one of PgCat's commands. Throws a {@link PgException} for a wrong value. */
  public void answer(RoutingCommand command, PoolConfig pool, ByteBuf out) {
    String label = command.subject().label();
    if (command.value() != null) {
      set(command.subject(), command.value(), pool);
      ServerMessages.commandComplete(out, "SET " + label.toUpperCase(Locale.ROOT));
      return;
    }
    ServerMessages.rowDescription(
        out, List.of(new ServerMessages.Column(label, ServerMessages.Column.TEXT)));
    ServerMessages.dataRow(
        out,
        List.of(
            switch (command.subject()) {
              case SERVER_ROLE -> Spelling.of(requireNonNullElse(role, pool.serverRole()));
              case PRIMARY_READS ->
                  requireNonNullElse(primaryReads, pool.primaryReads()) ? "on" : "off";
              case SHARD -> shard == UNSET ? "unset" : shard == ANY ? "any" : String.valueOf(shard);
              case SHARDING_KEY -> Objects.toString(key, "unset");
            }));
    ServerMessages.commandComplete(out, "SELECT 1");
  }

  private void set(Subject subject, String value, PoolConfig pool) {
    boolean reset = value.equals("default");
    switch (subject) {
      case SERVER_ROLE ->
          role =
              reset
                  ? null
                  : ServerRole.valueOf(
                      oneOf(value, "primary", "replica", "any", "auto", "default")
                          .toUpperCase(Locale.ROOT));
      case PRIMARY_READS ->
          primaryReads = reset ? null : oneOf(value, "on", "off", "default").equals("on");
      case SHARD, SHARDING_KEY -> {
        shard =
            reset
                ? UNSET
                : subject == Subject.SHARD && value.equals("any")
                    ? ANY
                    : shardOf(new RoutingCommand(subject, value), pool);
        key = subject == Subject.SHARDING_KEY && !reset ? Long.valueOf(value) : null;
      }
    }
  }

  private static String oneOf(String value, String... choices) {
    if (!List.of(choices).contains(value)) {
      throw new PgException(
          PgError.error(
              PgError.INVALID_VALUE, "the value must be one of " + String.join(", ", choices)));
    }
    return value;
  }

  public static int shardOf(RoutingCommand given, PoolConfig pool) {
    long number;
    try {
      number = Long.parseLong(requireNonNull(given.value()));
    } catch (NumberFormatException wrong) {
      throw new PgException(
          PgError.error(
              PgError.INVALID_VALUE,
              "a " + given.subject().label() + " must be a whole number that fits a bigint"));
    }
    PoolConfig.Sharding sharding = pool.sharding();
    if (given.subject() == Subject.SHARDING_KEY) {
      return ShardHash.shardOf(
          number,
          sharding == null ? PoolConfig.Sharding.Hash.PG_BIGINT_HASH : sharding.function(),
          pool.shardCount());
    }
    if (number < 0 || number >= pool.shardCount()) {
      throw new PgException(
          PgError.error(
              PgError.INVALID_VALUE,
              "there is no shard "
                  + number
                  + "; this pool has shards 0 to "
                  + (pool.shardCount() - 1)));
    }
    return (int) number;
  }

  private int shard(PoolConfig pool, @Nullable Sql begin, Lookahead batch) {
    if (pool.shardCount() == 1) {
      return 0;
    }
    PoolConfig.Sharding sharding = pool.sharding();
    RoutingCommand hint = batch.hint(pool);
    hint = hint != null || begin == null ? hint : ShardComments.in(begin, pool);
    if (hint != null) {
      int named = shardOf(hint, pool);
      if (sharding != null && Boolean.TRUE.equals(sharding.commentsLast())) {
        set(hint.subject(), requireNonNull(hint.value()), pool);
      }
      return named;
    }
    if (shard == ANY) {
      return ThreadLocalRandom.current().nextInt(pool.shardCount());
    }
    if (shard != UNSET) {
      return shardOf(
          key == null
              ? new RoutingCommand(Subject.SHARD, String.valueOf(shard))
              : new RoutingCommand(Subject.SHARDING_KEY, key.toString()),
          pool);
    }
    if (ShardComments.mayMiss(batch.firstLength(), pool)) {
      throw new PgException(
          PgError.error(
              "55000",
              "the part of this statement that is searched does not name its shard; put the comment"
                  + " first, or run SET SHARD TO … before it"));
    }
    if (sharding != null && sharding.defaultShard() != null) {
      return sharding.defaultShard();
    }
    throw new PgException(
        PgError.error(
            "55000",
            "the shard of this statement is not known; run SET SHARDING KEY TO … or SET SHARD TO …"
                + " first, or add a comment /* sharding_key: … */"));
  }

  /** Whether the client has asked for a role, so that routing is needed in any pool. */
  public boolean hasRole() {
    return role != null;
  }

  /** The role that was asked for outright, or null if the statements decide. */
  public @Nullable ServerRole fixedRole(PoolConfig config) {
    ServerRole chosen = requireNonNullElse(role, config.serverRole());
    return chosen == ServerRole.AUTO ? null : chosen;
  }

  /**
   * Where a transaction goes that starts with this batch. Throws a {@link PgException} if its shard
   * is not known.
   *
   * @param begin the BEGIN that was answered before it
   */
  public Destination destination(
      PoolConfig pool,
      PoolConfig.Mode mode,
      Settings settings,
      @Nullable Sql begin,
      Lookahead batch,
      IntFunction<Catalog> catalogs) {
    int chosen = shard(pool, begin, batch);
    ServerRole fixed = fixedRole(pool);
    Begin held = begin == null ? null : begin.begin();
    Access access = batch.access(catalogs.apply(chosen));
    boolean onlyReads =
        held != null
            ? held.readOnly() && access != Access.PRIMARY
            : access == Access.READ || access == Access.DECLARED_READ || batch.runsOnlyUtilities();
    // A server that is kept for the whole session must be able to take its writes.
    ServerRole wanted =
        fixed != null
            ? fixed
            : mode == PoolConfig.Mode.SESSION
                ? ServerRole.PRIMARY
                : role(pool, settings, held, access);
    return new Destination(chosen, wanted, !onlyReads);
  }

  /** In doubt, it is a write. */
  private ServerRole role(
      PoolConfig config, Settings settings, @Nullable Begin held, Access access) {
    ReadRouting reads = role == ServerRole.AUTO ? ReadRouting.INFERRED : config.readRouting();
    boolean refusedByStandby =
        "serializable".equalsIgnoreCase(settings.values().get("default_transaction_isolation"))
            || (held != null && !held.suitsReplica());
    if (reads == ReadRouting.PRIMARY || access == Access.PRIMARY || refusedByStandby) {
      return ServerRole.PRIMARY;
    }
    boolean declared =
        "on".equalsIgnoreCase(settings.values().get("default_transaction_read_only"))
            || (held != null
                ? held.readOnly() || access == Access.TURNS_READ_ONLY
                : access == Access.DECLARED_READ);
    boolean read =
        (declared && config.readOnlyToReplicas())
            || (held == null && reads == ReadRouting.INFERRED && access == Access.READ);
    return !read
        ? ServerRole.PRIMARY
        : requireNonNullElse(primaryReads, config.primaryReads())
            ? ServerRole.ANY
            : ServerRole.REPLICA;
  }

  /** What the client has chosen, by the name of each command. */
  public Map<String, String> choices() {
    Map<String, String> choices = new LinkedHashMap<>();
    if (role != null) {
      choices.put("server role", Spelling.of(role));
    }
    if (primaryReads != null) {
      choices.put("primary reads", primaryReads ? "on" : "off");
    }
    if (key != null) {
      choices.put("sharding key", key.toString());
    }
    if (shard != UNSET) {
      choices.put("shard", shard == ANY ? "any" : String.valueOf(shard));
    }
    return choices;
  }

  /**
   * Whether the session has come from another appliance since the last call. It may have written
   * there.
   */
  public boolean takeArrival() {
    boolean was = arrived;
    arrived = false;
    return was;
  }

  public void restore(Map<String, String> choices) {
    arrived = true;
    role =
        choices.containsKey("server role")
            ? Spelling.read(ServerRole.class, choices.get("server role"))
            : null;
    primaryReads =
        choices.containsKey("primary reads") ? "on".equals(choices.get("primary reads")) : null;
    key = choices.containsKey("sharding key") ? Long.valueOf(choices.get("sharding key")) : null;
    String chosen = choices.get("shard");
    shard = chosen == null ? UNSET : chosen.equals("any") ? ANY : Integer.parseInt(chosen);
  }
}
