package dev.pgquiver.core.readcache;

import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.List;
import java.util.stream.Stream;

/**
 * An appliance's word that a result may be kept. It has every commit up to {@code position}, and
 * stays true until one of the tables changes.
 *
 * @param version names the server's run, its publication and its catalog
 * @param emptied as in {@link News}
 */
public record Stamp(String version, long position, long emptied, List<Long> tables) {
  public void write(ByteBuf out) {
    Wire.writeText(out, version);
    out.writeLong(position).writeLong(emptied).writeShort(tables.size());
    tables.forEach(out::writeLong);
  }

  public static Stamp read(ByteBuf in) {
    return new Stamp(
        Wire.readText(in).intern(),
        Wire.readLong(in),
        Wire.readLong(in),
        Stream.generate(() -> Wire.readLong(in)).limit(Wire.readShort(in)).toList());
  }
}
