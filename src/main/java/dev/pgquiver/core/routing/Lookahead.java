package dev.pgquiver.core.routing;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.RoutingCommand;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Sql.Access;
import dev.pgquiver.core.sql.SqlCache;
import dev.pgquiver.core.state.SessionState;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a client's next batch asks of a server, from the messages that have arrived, whole or not.
 *
 * @param statements those that it runs
 * @param complete whether its end has arrived
 * @param named those that it only prepares or describes
 * @param firstLength that of its first message, if that is a Query or a Parse
 */
public record Lookahead(List<Sql> statements, boolean complete, List<Sql> named, int firstLength) {
  /** How much of a statement a sharded pool reads before it chooses. */
  public static final int MAX_SHARDED_TEXT = 16 << 20;

  /** {@code first} is the text of the first message, if that is a Query or a Parse. */
  public static Lookahead of(
      ByteBuf in, @Nullable Sql first, SqlCache cache, SessionState session) {
    Map<String, Sql> parsed = new HashMap<>();
    List<Sql> run = new ArrayList<>();
    List<Sql> named = new ArrayList<>();
    boolean complete = false;
    for (long at = in.readerIndex(); !complete && at + Wire.HEADER <= in.writerIndex(); ) {
      char type = (char) in.getByte((int) at);
      int length = in.getInt((int) at + 1) - 4;
      int arrived = Math.min(length, in.writerIndex() - (int) at - Wire.HEADER);
      if (length < 0 || type == 'F' || arrived < Math.min(length, Wire.MAX_SMALL_MESSAGE)) {
        break;
      }
      ByteBuf body = in.slice((int) at + Wire.HEADER, arrived);
      Sql sql = null;
      if (type == 'Q' || type == 'P') {
        String name = type == 'P' ? Wire.readName(body) : "";
        sql =
            at == in.readerIndex() && first != null
                ? first
                : cache.read(body, length, session.reported().dialect());
        parsed.put(name, sql);
      } else if (type == 'B' || (type == 'D' && Wire.readByte(body) == 'S')) {
        if (type == 'B') {
          Wire.readName(body);
        }
        String name = Wire.readName(body);
        sql = parsed.containsKey(name) ? parsed.get(name) : session.textOf(name);
        if (sql == null) {
          break;
        }
      }
      if (sql != null) {
        (type == 'Q' || type == 'B' ? run : named).add(sql);
      }
      at += (long) Wire.HEADER + length;
      complete = ClientMessages.endsBatch(type) && arrived == length;
    }
    return new Lookahead(
        run, complete, named, first == null ? 0 : in.getInt(in.readerIndex() + 1) - 4);
  }

  /** The first shard or key that a comment gives. */
  @Nullable RoutingCommand hint(PoolConfig pool) {
    return Stream.concat(statements.stream(), named.stream())
        .map(sql -> ShardComments.in(sql, pool))
        .filter(Objects::nonNull)
        .findFirst()
        .orElse(null);
  }

  /** Those of all that it runs or prepares. */
  public Effects effects(Catalog catalog) {
    Effects all = Effects.NONE;
    for (Sql sql : statements) {
      all = all.plus(catalog.effectsOf(sql));
    }
    for (Sql sql : named) {
      all = statements.contains(sql) ? all : all.plus(catalog.effectsOf(sql));
    }
    return all;
  }

  public boolean any(Catalog catalog, Predicate<Effects> test) {
    return statements.stream().map(catalog::effectsOf).anyMatch(test);
  }

  /** Whether it only sets, prepares or the like. */
  boolean runsOnlyUtilities() {
    return complete && statements.stream().allMatch(sql -> sql.utilities() != null);
  }

  Access access(Catalog catalog) {
    if (statements.isEmpty()) {
      return Access.UNKNOWN;
    }
    Access access = catalog.accessOf(statements.get(0));
    for (int i = 1; i < statements.size(); i++) {
      Access next = catalog.accessOf(statements.get(i));
      if (next == Access.PRIMARY || statements.get(i - 1).ending() != Sql.Ending.NONE) {
        return Access.PRIMARY;
      }
      if (i == 1
          && statements.get(0).begin() != null
          && access == Access.UNKNOWN
          && next == Access.TURNS_READ_ONLY) {
        access = Access.DECLARED_READ;
      } else if (access == Access.READ && next != Access.READ) {
        access = Access.UNKNOWN;
      }
    }
    // What has not arrived yet may be a write.
    return access == Access.READ && !complete ? Access.UNKNOWN : access;
  }
}
