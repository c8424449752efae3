package dev.pgquiver.server;

import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.RoutingCommand;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Sql.Access;
import dev.pgquiver.sql.SqlCache;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a client's next batch asks of a server, from the messages that have arrived.
 *
 * @param hint the first shard or key that a comment gives
 */
record Lookahead(Access access, @Nullable RoutingCommand hint) {
  static Lookahead of(ByteBuf in, SqlCache cache, Carried carried) {
    Map<String, Sql> parsed = new HashMap<>();
    List<Sql> run = new ArrayList<>();
    boolean complete = false;
    for (int at = in.readerIndex(); !complete && at + Wire.HEADER <= in.writerIndex(); ) {
      char type = (char) in.getByte(at);
      int length = in.getInt(at + 1) - 4;
      if (length < 0 || length > in.writerIndex() - at - Wire.HEADER) {
        break;
      }
      ByteBuf body = in.slice(at + Wire.HEADER, length);
      at += Wire.HEADER + length;
      if (type == 'Q' || type == 'P') {
        String name = type == 'P' ? Wire.readName(body) : "";
        int from = body.readerIndex();
        Sql sql =
            cache.get(
                body,
                from,
                Wire.terminator(body, from, length) - from,
                carried.reported.backslashEscapes());
        if (type == 'Q') {
          run.add(sql);
        } else {
          parsed.put(name, sql);
        }
      } else if (type == 'B') {
        Wire.readName(body);
        String name = Wire.readName(body);
        Statement known = carried.statement(name);
        Sql sql = parsed.containsKey(name) ? parsed.get(name) : known == null ? null : known.sql;
        if (sql == null) {
          break;
        }
        run.add(sql);
      } else if (type == 'F') {
        break;
      }
      complete = Frontend.endsBatch(type);
    }
    RoutingCommand hint =
        Stream.concat(run.stream(), parsed.values().stream())
            .map(Sql::hint)
            .filter(Objects::nonNull)
            .findFirst()
            .orElse(null);
    return new Lookahead(combine(run, complete), hint);
  }

  private static Access combine(List<Sql> run, boolean complete) {
    if (run.isEmpty()) {
      return Access.UNKNOWN;
    }
    Access access = run.get(0).access();
    for (int i = 1; i < run.size(); i++) {
      Access next = run.get(i).access();
      if (next == Access.PRIMARY || run.get(i - 1).ending() != Sql.Ending.NONE) {
        return Access.PRIMARY;
      }
      if (i == 1
          && run.get(0).begin() != null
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
