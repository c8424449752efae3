package dev.pgquiver.transport.tls;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.auth.Login;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.concurrent.Future;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Logs in to a server over a channel. Its caller then puts another reader in its place. */
public final class Handshake implements Duplex.Reader {
  private static final int MAX_MESSAGE = 64 * 1024;
  private static final int MAX_PARAMETERS = 200;

  /** A channel that is ready for queries. {@code encryption} secures another like it. */
  public record Result(
      Duplex peer,
      Map<String, String> status,
      CancelKey key,
      @Nullable Supplier<SslHandler> encryption) {}

  /** Asks for TLS with an SSLRequest first. The context is asked for once the server has agreed. */
  public record Tls(
      Supplier<CompletableFuture<SslContext>> context, HostPort server, boolean required) {}

  private final Duplex peer;
  private final Opening.Startup startup;
  private final Login login;
  private final CompletableFuture<Result> result = new CompletableFuture<>();
  private final Inbox in = new Inbox();
  private final Outbox out;
  private final Map<String, String> status = new HashMap<>();
  private CancelKey key = new CancelKey(0, 0);
  private @Nullable Tls asked;
  private @Nullable Supplier<SslHandler> encryption;
  private boolean awaitsContext;

  private Handshake(Duplex peer, Opening.Startup startup, Login login) {
    this.peer = peer;
    this.startup = startup;
    this.login = login;
    this.out = new Outbox(peer);
  }

  /** Call it on the channel's loop, where the result also arrives. A failure closes the channel. */
  public static CompletableFuture<Result> start(
      Duplex peer, @Nullable Tls tls, Opening.Startup startup, Login login, long timeoutMs) {
    Handshake handshake = new Handshake(peer, startup, login);
    peer.readWith(handshake);
    Future<?> limit =
        peer.eventLoop()
            .schedule(
                () -> handshake.fail(new IOException("no login within " + timeoutMs + " ms")),
                timeoutMs,
                MILLISECONDS);
    handshake.result.whenComplete((done, failure) -> limit.cancel(false));
    handshake.asked = tls;
    if (tls != null) {
      handshake.out.buffer().writeInt(8).writeInt(Opening.SSL);
    } else {
      startup.write(handshake.out.buffer());
    }
    handshake.out.flush();
    return handshake.result;
  }

  @Override
  public void received(ByteBuf data) {
    in.add(data);
    if (awaitsContext) {
      throw PgException.protocol("received unencrypted data after the SSL request");
    }
    if (asked != null) {
      secure(asked);
    }
    while (!result.isDone() && in.next() && in.isWhole(MAX_MESSAGE)) {
      char type = in.type();
      ByteBuf body = in.take();
      switch (type) {
        case 'R' -> login.answer(body).whenCompleteAsync(this::reply, peer.eventLoop());
        case 'S' -> status.put(Wire.readText(body), Wire.readText(body));
        case 'K' -> key = CancelKey.read(body);
        case 'E' -> throw new PgException(PgError.read(body));
        case 'N', 'v' -> {}
        default -> finish(type);
      }
      if (status.size() > MAX_PARAMETERS) {
        throw PgException.protocol("the server reports over " + MAX_PARAMETERS + " parameters");
      }
    }
  }

  private void finish(char type) {
    if (type != 'Z' || !login.isAccepted() || in.size() > 0) {
      throw PgException.protocol("unexpected message during login; is this a PostgreSQL server?");
    }
    in.clear();
    result.complete(new Result(peer, Map.copyOf(status), key, encryption));
  }

  private void secure(Tls tls) {
    asked = null;
    // Bytes that follow the answer were not encrypted, and could be anyone's.
    int answer = in.size() == 1 ? in.bytes().readByte() : -1;
    if (answer == 'S') {
      awaitsContext = true;
      tls.context
          .get()
          .thenAcceptAsync(context -> encrypt(context, tls.server), peer.eventLoop())
          .exceptionally(
              failure -> {
                fail(failure);
                return null;
              });
      return;
    }
    if (answer != 'N') {
      throw PgException.protocol(
          "unexpected answer to an SSLRequest; is this a PostgreSQL server?");
    } else if (tls.required) {
      throw new PgException(
          PgError.NOT_AUTHORIZED,
          "the server does not offer TLS, which sslMode requires; enable ssl there or lower"
              + " sslMode");
    }
    startup.write(out.buffer());
    out.flush();
  }

  private void encrypt(SslContext context, HostPort server) {
    if (!result.isDone()) {
      awaitsContext = false;
      Channel socket = ((ChannelDuplex) peer).channel();
      encryption = () -> ClientTls.handlerFor(context, server);
      SslHandler handler = encryption.get();
      socket.pipeline().addFirst(handler);
      login.noteEncrypted(() -> ChannelBinding.ofServer(handler.engine()));
      startup.write(out.buffer());
      out.flush();
    }
  }

  private void reply(byte @Nullable [] body, @Nullable Throwable failure) {
    if (failure != null) {
      fail(failure);
    } else if (body != null && body.length > 0) {
      Wire.message(out.buffer(), 'p', body);
      out.flush();
    }
  }

  @Override
  public void closed() {
    in.clear();
    fail(new IOException("the server closed the connection during login"));
  }

  @Override
  public void failed(Throwable cause) {
    fail(cause);
  }

  private void fail(Throwable cause) {
    if (result.completeExceptionally(cause)) {
      peer.close();
    }
  }

  /** The outcome of a Netty operation, for chaining. */
  public static CompletableFuture<Channel> of(ChannelFuture operation) {
    CompletableFuture<Channel> outcome = new CompletableFuture<>();
    operation.addListener(
        done -> {
          if (done.isSuccess()) {
            outcome.complete(operation.channel());
          } else {
            outcome.completeExceptionally(done.cause());
          }
        });
    return outcome;
  }
}
