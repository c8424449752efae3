package dev.pgquiver.core.readcache;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;

/**
 * Which of a pool's tables have changed between two {@linkplain Visibility#position positions}.
 *
 * @param origin names the server's run and the publication; empty if the feed has been lost
 * @param catalog the catalog's version, as it was at {@code catalogAt}
 * @param barrier the number of the look at the server that gave {@code to}
 * @param emptied rises whenever all that was kept must go
 * @param trueAt by the edge's clock, a time at which it was not out of date
 * @param changes by the name of each table, the position by which it had last changed
 */
public record News(
    String pool,
    String origin,
    String catalog,
    long catalogAt,
    long from,
    long to,
    long barrier,
    long emptied,
    long trueAt,
    int maxStaleMs,
    Map<Long, Long> changes) {
  /** With more, the message would be too long, and all tables count as changed. */
  static final int MAX_CHANGES = 500;

  public static News lost(String pool) {
    return new News(pool, "", "", 0, 0, 0, 0, 0, 0, 0, Map.of());
  }

  static String version(String origin, String catalog) {
    return origin + " " + catalog;
  }

  public void write(ByteBuf out) {
    int start = Wire.begin(out, EdgeProtocol.NEWS);
    List.of(pool, origin, catalog).forEach(text -> Wire.writeText(out, text));
    LongStream.of(catalogAt, from, to, barrier, emptied, trueAt).forEach(out::writeLong);
    out.writeInt(maxStaleMs).writeShort(changes.size());
    changes.forEach((table, position) -> out.writeLong(table).writeLong(position));
    Wire.end(out, start);
  }

  static News read(ByteBuf in) {
    return new News(
        Wire.readText(in),
        Wire.readText(in),
        Wire.readText(in),
        Wire.readLong(in),
        Wire.readLong(in),
        Wire.readLong(in),
        Wire.readLong(in),
        Wire.readLong(in),
        Wire.readLong(in),
        Wire.readInt(in),
        readChanges(in));
  }

  private static Map<Long, Long> readChanges(ByteBuf in) {
    Map<Long, Long> changes = new HashMap<>();
    for (int left = Wire.readShort(in); left > 0; left--) {
      changes.put(Wire.readLong(in), Wire.readLong(in));
    }
    return changes;
  }
}
