package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.pool.Traffic;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.EdgeInfo;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelPipeline;
import io.netty.handler.codec.haproxy.HAProxyMessage;
import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One client's channel, TCP or QUIC alike. It only moves bytes; a {@link Listener} reads them. */
final class ClientConnection implements Duplex.Reader {

  interface Listener {
    /** Bytes wait in the inbox. May throw {@link PgException} to end the connection. */
    void clientSpoke();

    default void clientWritable() {}

    default void clientGone() {}

    /** Whether what the client sent last may still run, so that the listener frees the inbox. */
    default boolean readsAfterClose() {
      return false;
    }

    default void proxied(InetSocketAddress source) {}

    default void failed(PgError error, Outbox out) {
      out.closeWith(error);
    }
  }

  final Duplex channel;
  final int loop;
  final @Nullable QuicConnection link;
  final Inbox in = new Inbox();
  final Outbox out;

  /** Over QUIC, it is a validated one from the moment that {@link LoginAddress} has settled it. */
  InetSocketAddress address;

  boolean encrypted;

  /** Whether the peer speaks {@link EdgeProtocol}. */
  boolean edge;

  boolean edgeHasCache;

  /** The key with which its edge greets it. */
  @Nullable CancelKey keyAtEdge;

  @Nullable EdgeInfo edgeInfo;

  /** The application's, as its edge sees it. */
  @Nullable String addressAtEdge;

  /** The password that it has logged in with, if any. */
  @Nullable Credential password;

  long received;
  private final ReadAhead readAhead;
  private Listener listener = () -> {};
  private final Runnable speak = () -> listener.clientSpoke();
  private long countedIn;
  private long countedOut;

  ClientConnection(
      Duplex channel, int loop, InetSocketAddress address, @Nullable QuicConnection link) {
    this.channel = channel;
    this.loop = loop;
    this.address = address;
    this.link = link;
    this.encrypted = link != null;
    this.out = new Outbox(channel);
    this.readAhead = new ReadAhead(channel, in);
    channel.readWith(this);
    channel
        .memory()
        .onEviction(
            () ->
                channel
                    .eventLoop()
                    .execute(() -> fail(new PgException(channel.memory().evictionError()))));
  }

  /** Adds what has passed since the last call. */
  void countBytes(Traffic traffic) {
    traffic.bytesReceived += received - countedIn;
    traffic.bytesSent += out.written() - countedOut;
    countedIn = received;
    countedOut = out.written();
  }

  void listen(Listener next) {
    listener = next;
  }

  /** Back-pressure: a listener says whether it is waiting for anything but the client's bytes. */
  void setBlocked(boolean blocked) {
    setBlocked(blocked, false);
  }

  /** An {@code urgent} one does not wait for memory. */
  void setBlocked(boolean blocked, boolean urgent) {
    readAhead.adjust(blocked, urgent);
  }

  void discardInput() {
    in.clear();
    readAhead.cancel();
    readAhead.count();
  }

  void close() {
    out.flushAndClose(in);
  }

  /** Runs a step of the listener's, and turns a failure into an error for the client. */
  void guard(Runnable step) {
    try {
      step.run();
    } catch (RuntimeException failure) {
      fail(failure);
    }
    out.flush();
    in.trim();
  }

  /** Goes on, on this client's loop, when something has completed. */
  <T> void then(CompletableFuture<T> pending, Consumer<T> next) {
    if (pending.isDone() && !pending.isCompletedExceptionally()) {
      next.accept(pending.join());
      return;
    }
    pending.whenCompleteAsync(
        (value, failure) -> {
          if (failure != null) {
            fail(new PgException(PgException.errorOf(failure)));
          } else if (channel.isActive()) {
            guard(() -> next.accept(value));
          }
        },
        channel.eventLoop());
  }

  private void fail(Throwable failure) {
    Faults.log(failure);
    Listener failing = listener;
    listener =
        new Listener() {
          @Override
          public void clientSpoke() {
            discardInput();
          }

          @Override
          public void clientGone() {
            failing.clientGone();
          }
        };
    failing.failed(PgException.errorOf(failure), out);
  }

  @Override
  public void received(ByteBuf data) {
    received += data.readableBytes();
    in.add(data);
    guard(speak);
  }

  /** A balancer has said whose connection this is. */
  void proxied(HAProxyMessage header) {
    InetAddress source =
        header.sourceAddress() == null
            ? null
            : NetUtil.createInetAddressFromIpAddressString(header.sourceAddress());
    InetSocketAddress origin =
        source == null ? address : new InetSocketAddress(source, header.sourcePort());
    guard(() -> listener.proxied(origin));
  }

  /** Only a TCP client has one. */
  ChannelPipeline pipeline() {
    return ((ChannelDuplex) channel).channel().pipeline();
  }

  @Override
  public void writable() {
    listener.clientWritable();
  }

  @Override
  public void closed() {
    listener.clientGone();
    if (!listener.readsAfterClose()) {
      discardInput();
    }
  }
}
