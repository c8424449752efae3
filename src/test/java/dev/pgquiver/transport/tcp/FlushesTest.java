package dev.pgquiver.transport.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Loops;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.handler.codec.MessageToByteEncoder;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Random;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What a socket was told to flush leaves, whatever happens to it later in the same turn. */
class FlushesTest {
  @AutoClose final Loops loops = new Loops("flushes", 2);
  @AutoClose final ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());

  private final ChannelDuplex socket =
      new ChannelDuplex(
          Loops.connect(loops.get(0), (InetSocketAddress) listener.getLocalSocketAddress(), 5_000)
              .syncUninterruptibly()
              .channel(),
          MemoryBudget.UNLIMITED);

  @AutoClose final Socket peer = listener.accept();

  FlushesTest() throws IOException {
    peer.setSoTimeout(10_000);
    socket.readWith(
        new Duplex.Reader() {
          @Override
          public void received(ByteBuf data) {
            data.release();
          }

          @Override
          public void closed() {}
        });
  }

  private void say(String text) {
    socket.write(ByteBufUtil.writeUtf8(socket.channel().alloc(), text));
    socket.flush();
  }

  @Test
  void lastWordsGoBeforeAClose() throws IOException {
    loops
        .get(0)
        .execute(
            () -> {
              say("good");
              say("bye");
              socket.close();
            });
    assertThat(peer.getInputStream().readAllBytes()).asString().isEqualTo("goodbye");
  }

  /** The answer to an SSLRequest is written before TLS joins, and must not be encrypted. */
  @Test
  void aHandlerSeesOnlyWhatIsWrittenAfterItHasJoined() throws IOException {
    loops
        .get(0)
        .execute(
            () -> {
              say("plain ");
              socket
                  .channel()
                  .pipeline()
                  .addFirst(
                      new MessageToByteEncoder<ByteBuf>() {
                        @Override
                        protected void encode(ChannelHandlerContext ctx, ByteBuf in, ByteBuf out) {
                          out.writeByte('<').writeBytes(in).writeByte('>');
                        }
                      });
              say("secret");
              socket.close();
            });
    assertThat(peer.getInputStream().readAllBytes()).asString().isEqualTo("plain <secret>");
  }

  /** Each is small enough to be sent directly, until the kernel has no more room. */
  @Test
  void shortWritesKeepTheirOrderWhenThePeerFallsBehind() throws IOException {
    socket.channel().config().setOption(ChannelOption.SO_SNDBUF, 4096);
    ByteArrayOutputStream sent = new ByteArrayOutputStream();
    ByteArrayOutputStream received = new ByteArrayOutputStream();
    Random random = new Random(1);
    for (int turn = 0; turn < 600; turn++) {
      for (int writes = 1 + random.nextInt(2); writes > 0; writes--) {
        byte[] bytes = new byte[1 + random.nextInt(7_000)];
        random.nextBytes(bytes);
        sent.write(bytes);
        loops
            .get(0)
            .submit(
                () -> {
                  socket.write(socket.channel().alloc().ioBuffer().writeBytes(bytes));
                  socket.flush();
                })
            .syncUninterruptibly();
      }
      if (turn % 200 == 100) {
        received.write(peer.getInputStream().readNBytes(sent.size() - received.size()));
      }
    }
    received.write(peer.getInputStream().readNBytes(sent.size() - received.size()));
    assertThat(received.toByteArray()).isEqualTo(sent.toByteArray());
  }

  @Test
  void aSocketThatChangesLoopsGoesOnSending() throws IOException {
    loops
        .get(0)
        .execute(
            () -> {
              say("one ");
              socket
                  .leaveLoop()
                  .addListener(
                      left ->
                          loops
                              .get(1)
                              .register(socket.channel())
                              .addListener(joined -> say("two")));
            });
    assertThat(peer.getInputStream().readNBytes(7)).asString().isEqualTo("one two");
  }

  @Test
  void aLoopThatNeverRunsOutOfTasksStillSends() throws IOException {
    AtomicBoolean read = new AtomicBoolean();
    loops
        .get(0)
        .execute(
            new Runnable() {
              @Override
              public void run() {
                if (!read.get()) {
                  loops.get(0).execute(this);
                }
              }
            });
    loops.get(0).execute(() -> say("now"));
    assertThat(peer.getInputStream().readNBytes(3)).asString().isEqualTo("now");
    read.set(true);
  }

  @Test
  void aClientThatHasFinishedSendingStillGetsItsReply() throws IOException {
    Channel echo =
        loops.listen(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
            accepted -> {
              ChannelDuplex client = new ChannelDuplex(accepted, MemoryBudget.UNLIMITED);
              client.readWith(
                  new Duplex.Reader() {
                    @Override
                    public void received(ByteBuf data) {
                      client.write(data);
                      client.flush();
                    }

                    @Override
                    public void closed() {}
                  });
            });
    for (int round = 0; round < 50; round++) {
      try (Socket client =
          new Socket(
              InetAddress.getLoopbackAddress(),
              ((InetSocketAddress) echo.localAddress()).getPort())) {
        client.setSoTimeout(10_000);
        client.getOutputStream().write('x');
        client.shutdownOutput();
        assertThat(client.getInputStream().readAllBytes()).asString().isEqualTo("x");
      }
    }
  }
}
