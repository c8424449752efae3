package dev.pgquiver.tools.bench;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.Login;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.tls.Handshake;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ForkJoinPool;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A logged-in client that sends prepared bytes, and learns only whether an error came back. */
public final class WireClient implements Duplex.Reader {
  private static final long LOGIN_LIMIT_MS = 60_000;

  private final Duplex channel;
  private final Inbox in = new Inbox();
  private final Outbox out;
  private @Nullable Consumer<@Nullable PgError> waiting;
  private @Nullable PgError error;

  private WireClient(Duplex channel) {
    this.channel = channel;
    this.out = new Outbox(channel);
    channel.readWith(this);
  }

  /** Call it on the channel's loop. */
  public static CompletableFuture<WireClient> logIn(
      Duplex channel,
      Handshake.@Nullable Tls tls,
      Credential credential,
      String database,
      String application) {
    Opening.Startup startup =
        new Opening.Startup(
            0,
            Map.of(
                "user", credential.user(), "database", database, "application_name", application));
    return Handshake.start(
            channel, tls, startup, new Login(credential, ForkJoinPool.commonPool()), LOGIN_LIMIT_MS)
        .thenApply(login -> new WireClient(channel));
  }

  /** Sends one batch, on the channel's loop. {@code done} gets its error, or null. */
  public void send(byte[] batch, Consumer<@Nullable PgError> done) {
    waiting = done;
    error = null;
    out.buffer().writeBytes(batch);
    out.flush();
    if (!channel.isActive()) {
      channel.eventLoop().execute(this::lost);
    }
  }

  /** Runs a simple query from any thread. An error fails the future. */
  public CompletableFuture<Void> query(String sql) {
    CompletableFuture<Void> result = new CompletableFuture<>();
    channel
        .eventLoop()
        .execute(
            () ->
                send(
                    bytes(batch -> ClientMessages.query(batch, sql)),
                    failure -> {
                      if (failure == null) {
                        result.complete(null);
                      } else {
                        result.completeExceptionally(new PgException(failure));
                      }
                    }));
    return result;
  }

  static byte[] bytes(Consumer<ByteBuf> writer) {
    ByteBuf batch = Unpooled.buffer();
    writer.accept(batch);
    return ByteBufUtil.getBytes(batch);
  }

  public boolean isOpen() {
    return channel.isActive();
  }

  public void close() {
    channel
        .eventLoop()
        .execute(
            () -> {
              ClientMessages.terminate(out.buffer());
              out.flushAndClose();
            });
  }

  @Override
  public void received(ByteBuf data) {
    in.add(data);
    while (in.next()) {
      char type = in.type();
      if ((type == 'E' || type == 'Z') && !in.isWhole(1 << 20)) {
        break;
      }
      if (type == 'E') {
        error = PgError.read(in.body());
      }
      in.pass(Inbox.Sink.DISCARD);
      if (type == 'Z') {
        finish();
      }
    }
    in.trim();
  }

  private void finish() {
    Consumer<@Nullable PgError> done = waiting;
    waiting = null;
    if (done != null) {
      done.accept(error);
    }
  }

  private void lost() {
    if (error == null) {
      error = PgError.fatal(PgError.CONNECTION_FAILURE, "the connection was lost");
    }
    finish();
  }

  @Override
  public void closed() {
    in.clear();
    lost();
  }
}
