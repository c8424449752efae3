package dev.pgquiver.appliance.fleet;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.AddressRange;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import dev.pgquiver.transport.tls.Handshake;
import dev.pgquiver.transport.tls.PeerTls;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** The connection on which this appliance calls one other. It is opened again whenever needed. */
final class PeerLink {
  private static final int CONNECT_MS = 3_000;
  private static final byte[] PROXY_HEADER = "PROXY UNKNOWN\r\n".getBytes(US_ASCII);

  /** What all links of one appliance share. {@code proxies} must send a PROXY header to a peer. */
  record Context(EventLoop loop, Executor workers, PeerTls tls, List<AddressRange> proxies) {}

  /** The body of an answer or a refusal. */
  record Reply(char type, byte[] json) {}

  private final Context context;
  private final HostPort address;

  // Confined to the loop.
  private @Nullable Connection current;
  private int lastId;

  PeerLink(Context context, HostPort address) {
    this.context = context;
    this.address = address;
  }

  /** Any thread may call this. {@code callee} names the fleet and the appliance that is meant. */
  CompletableFuture<Reply> call(String callee, String name, byte[] question) {
    CompletableFuture<Reply> reply = new CompletableFuture<>();
    onLoop(
        () -> {
          if (current == null) {
            current = new Connection();
            current.open();
          }
          current.send(++lastId, callee, name, question, reply);
        });
    return reply;
  }

  /** Fails the calls that are under way. */
  void reset(String reason) {
    onLoop(
        () -> {
          if (current != null) {
            current.failed(new IOException(reason));
          }
        });
  }

  private void onLoop(Runnable task) {
    if (!context.loop.isShuttingDown()) {
      context.loop.execute(task);
    }
  }

  private final class Connection implements Duplex.Reader {
    private final Map<Integer, CompletableFuture<Reply>> calls = new ConcurrentHashMap<>();

    private final Queue<ByteBuf> unsent = new ArrayDeque<>();
    private final Inbox in = new Inbox();
    private @Nullable ChannelDuplex socket;
    private boolean secured;

    void open() {
      CompletableFuture.supplyAsync(address::resolve, context.workers)
          .thenCompose(target -> Handshake.of(Loops.connect(context.loop, target, CONNECT_MS)))
          .thenAcceptAsync(this::askForTls, context.loop)
          .exceptionallyAsync(
              failure -> {
                failed(requireNonNullElse(failure.getCause(), failure));
                return null;
              },
              context.loop);
    }

    private void askForTls(Channel channel) {
      socket = new ChannelDuplex(channel, MemoryBudget.UNLIMITED);
      if (current != this) {
        socket.close();
        return;
      }
      socket.readWith(this);
      InetAddress own = ((InetSocketAddress) channel.localAddress()).getAddress();
      ByteBuf opening = Unpooled.buffer();
      if (context.proxies.stream().anyMatch(range -> range.contains(own))) {
        opening.writeBytes(PROXY_HEADER);
      }
      socket.write(opening.writeInt(8).writeInt(Opening.PEER));
      socket.flush();
    }

    void send(int id, String callee, String name, byte[] question, CompletableFuture<Reply> reply) {
      calls.put(id, reply);
      reply.whenComplete((answer, failure) -> calls.remove(id));
      ByteBuf message = Unpooled.buffer();
      int start = Wire.begin(message, CallCodec.QUESTION);
      Wire.writeText(message.writeInt(id), callee);
      Wire.writeText(message, name);
      Wire.end(message.writeBytes(question), start);
      unsent.add(message);
      flush();
    }

    private void flush() {
      if (secured && socket != null) {
        while (!unsent.isEmpty()) {
          socket.write(unsent.remove());
        }
        socket.flush();
      }
    }

    @Override
    public void received(ByteBuf data) {
      in.add(data);
      if (!secured) {
        startTls();
        return;
      }
      while (in.next() && in.isWhole(CallCodec.MAX_MESSAGE)) {
        char type = in.type();
        ByteBuf body = in.take();
        CompletableFuture<Reply> call = calls.get(Wire.readInt(body));
        if (call != null && type == CallCodec.FAILURE) {
          call.completeExceptionally(new IOException(body.toString(UTF_8)));
        } else if (call != null) {
          call.complete(new Reply(type, ByteBufUtil.getBytes(body)));
        }
      }
      in.trim();
    }

    private void startTls() {
      if (in.size() != 1 || in.bytes().readByte() != 'S') {
        failed(new IOException("what listens there is no appliance of a fleet"));
        return;
      }
      requireNonNull(socket)
          .channel()
          .pipeline()
          .addFirst(context.tls.newClientHandler(address.port()));
      secured = true;
      flush();
    }

    @Override
    public void failed(Throwable cause) {
      current = current == this ? null : current;
      List.copyOf(calls.values()).forEach(call -> call.completeExceptionally(cause));
      if (socket != null) {
        socket.close();
      }
    }

    @Override
    public void closed() {
      in.clear();
      failed(new IOException("it has closed the connection"));
    }
  }
}
