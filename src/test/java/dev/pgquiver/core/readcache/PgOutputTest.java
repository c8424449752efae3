package dev.pgquiver.core.readcache;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class PgOutputTest {
  @Property(seed = "1", tries = 200)
  void eachCommitNamesItsTablesHoweverTheBytesArrive(@ForAll long seed) {
    Random random = new Random(seed);
    ByteBuf stream = Unpooled.buffer();
    Map<Integer, Set<Integer>> expected = new HashMap<>();
    for (int xid = 1; xid < 10; xid++) {
      Set<Integer> tables = new HashSet<>();
      data(stream, 'B', Unpooled.buffer().writeZero(16).writeInt(xid));
      for (int changes = random.nextInt(4); changes > 0; changes--) {
        char kind = "IUDTR".charAt(random.nextInt(5));
        List<Integer> oids = random.ints(kind == 'T' ? 1 + random.nextInt(30) : 1).boxed().toList();
        ByteBuf body = Unpooled.buffer();
        if (kind == 'T') {
          body.writeInt(oids.size()).writeByte(0);
        }
        oids.forEach(body::writeInt);
        data(stream, kind, body.writeZero(kind == 'T' ? 0 : random.nextInt(3_000)));
        tables.addAll(kind == 'R' ? List.of() : oids);
      }
      data(stream, 'C', Unpooled.buffer().writeZero(9).writeLong(xid * 100L).writeLong(0));
      if (!tables.isEmpty()) {
        expected.put(xid, tables);
      }
    }

    Map<Integer, Set<Integer>> told = new HashMap<>();
    List<Long> positions = new ArrayList<>();
    PgOutput reader =
        new PgOutput(
            new PgOutput.Listener() {
              @Override
              public void committed(int xid, Set<Integer> relations) {
                told.put(xid, relations);
              }

              @Override
              public void reached(long lsn, boolean replyWanted) {
                positions.add(lsn);
              }
            });
    Inbox in = new Inbox();
    while (stream.isReadable()) {
      int most = Math.min(stream.readableBytes(), random.nextBoolean() ? 4 : 2_000);
      in.add(Unpooled.buffer().writeBytes(stream, 1 + random.nextInt(most)));
      reader.read(in);
    }
    in.clear();
    assertThat(told).isEqualTo(expected);
    assertThat(positions).hasSize(9).isSorted().endsWith(900L);
  }

  private static void data(ByteBuf out, char kind, ByteBuf body) {
    int start = Wire.begin(out, 'd');
    out.writeByte('w').writeZero(24).writeByte(kind).writeBytes(body);
    Wire.end(out, start);
  }
}
