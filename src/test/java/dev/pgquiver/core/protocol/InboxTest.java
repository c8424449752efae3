package dev.pgquiver.core.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class InboxTest {
  @Property(seed = "1", tries = 500)
  void messagesPassWholeHoweverTheyAreSplit(@ForAll long seed) {
    Random random = new Random(seed);
    ByteBuf stream = Unpooled.buffer();
    ByteBuf wanted = Unpooled.buffer();
    for (int i = random.nextInt(20); i > 0; i--) {
      byte[] body = new byte[random.nextInt(random.nextBoolean() ? 8 : 3000)];
      random.nextBytes(body);
      char type = "PWX".charAt(random.nextInt(3));
      Wire.message(stream, type, body);
      if (type != 'X') {
        Wire.message(wanted, type, body);
      }
    }
    EmbeddedChannel peer = new EmbeddedChannel();
    Outbox out = new Outbox(new ChannelDuplex(peer, MemoryBudget.UNLIMITED));
    Inbox in = new Inbox();
    List<ByteBuf> pieces = new ArrayList<>();
    while (stream.isReadable()) {
      pieces.add(
          Unpooled.buffer(4096)
              .writeBytes(
                  stream,
                  1
                      + random.nextInt(
                          Math.min(stream.readableBytes(), random.nextBoolean() ? 4 : 4000))));
      in.add(pieces.get(pieces.size() - 1));
      while (in.next() && (in.type() != 'W' || in.isWhole(3000))) {
        if (in.type() == 'W') {
          Wire.message(out.buffer(), 'W', ByteBufUtil.getBytes(in.take()));
        } else {
          in.pass(in.type() == 'P' ? out : Inbox.Sink.DISCARD);
        }
      }
      if (random.nextBoolean()) {
        out.flush();
      }
      in.trim();
    }
    out.flush();
    peer.runPendingTasks();
    ByteBuf got = Unpooled.buffer();
    for (ByteBuf part = peer.readOutbound(); part != null; part = peer.readOutbound()) {
      got.writeBytes(part);
      part.release();
    }
    assertThat(got).isEqualTo(wanted);
    assertThat(pieces).allMatch(piece -> piece.refCnt() == 0);
  }
}
