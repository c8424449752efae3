package dev.pgquiver.core.readcache;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.stream.LongStream;

/**
 * An edge wants a pool's {@link News} for the next few seconds.
 *
 * @param askedAt by the edge's clock
 * @param position up to which it knows the changes
 * @param edge differs for each edge, whose connections all report the same {@code bytes}
 * @param bytes how much of that pool it has cached
 */
public record NewsRequest(String pool, long askedAt, long position, long edge, long bytes) {
  void write(ByteBuf out) {
    int start = Wire.begin(out, EdgeProtocol.WATCH);
    Wire.writeText(out, pool);
    LongStream.of(askedAt, position, edge, bytes).forEach(out::writeLong);
    Wire.end(out, start);
  }

  public static NewsRequest read(ByteBuf in) {
    return new NewsRequest(
        Wire.readText(in),
        Wire.readLong(in),
        Wire.readLong(in),
        Wire.readLong(in),
        Wire.readLong(in));
  }
}
