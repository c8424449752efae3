package dev.pgquiver.appliance.frontend;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.console.ConsoleProtocol;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.session.SessionStatus;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A client of the console database. It takes one message at a time, and keeps commands off its
 * loop.
 */
final class ConsoleSession implements ClientConnection.Listener, SessionActivity.Control {
  private static final Map<String, String> STATUS =
      Map.of(
          "server_version",
          "1.25.0/pgquiver",
          "client_encoding",
          "UTF8",
          "server_encoding",
          "UTF8",
          "DateStyle",
          "ISO",
          "TimeZone",
          "GMT",
          "standard_conforming_strings",
          "on",
          "is_superuser",
          "on",
          "integer_datetimes",
          "on");

  private final ClientRegistry host;
  private final ClientConnection client;
  private final SessionActivity activity;
  private final Credential credential;
  private final ConsoleProtocol protocol;
  private boolean running;

  ConsoleSession(
      ClientRegistry host,
      ClientConnection client,
      Opening.Startup startup,
      Credential credential) {
    this.credential = credential;
    this.host = host;
    this.client = client;
    this.activity = host.sessions.create(client, startup, null, this);
    this.protocol =
        new ConsoleProtocol(
            command -> host.directory.console(activity.user(), activity.address(), command));
  }

  void start() {
    client.listen(this);
    host.sessions.add(activity);
    ServerMessages.greeting(client.out.buffer(), STATUS, activity.key);
    clientSpoke();
  }

  @Override
  public void clientSpoke() {
    Inbox in = client.in;
    while (!running
        && client.channel.isWritable()
        && in.next()
        && in.isWhole(Wire.MAX_SMALL_MESSAGE)) {
      char type = in.type();
      ByteBuf body = in.take();
      if (type == 'X') {
        end(null);
        return;
      }
      if (ClientMessages.maxLength(type) < 0) {
        throw PgException.protocol("invalid frontend message type " + (int) type);
      }
      if (protocol.mayBlock(type)) {
        run(type, Unpooled.copiedBuffer(body));
      } else {
        protocol.handle(type, body, client.out.buffer());
      }
    }
    client.setBlocked(running || !client.channel.isWritable());
  }

  private void run(char type, ByteBuf body) {
    long began = System.nanoTime();
    running = true;
    activity.enter(SessionStatus.ACTIVE, began);
    // PAUSE can take a minute, so this gets a thread of its own.
    client.then(
        CompletableFuture.supplyAsync(
            () -> {
              ByteBuf reply = Unpooled.buffer();
              protocol.handle(type, body, reply);
              return reply;
            },
            task -> new Thread(task, "pgquiver-console").start()),
        reply -> {
          long now = System.nanoTime();
          running = false;
          activity.finish(now - began, null, now);
          activity.enter(SessionStatus.IDLE, now);
          client.out.forward(reply, 0, reply.writerIndex());
          reply.release();
          clientSpoke();
        });
  }

  @Override
  public void clientWritable() {
    client.channel.eventLoop().execute(() -> client.guard(this::clientSpoke));
  }

  @Override
  public void clientGone() {
    host.sessions.remove(activity, null);
  }

  @Override
  public CompletableFuture<?> cancel() {
    return CompletableFuture.completedFuture(true);
  }

  @Override
  public void review() {
    if (host.draining || host.directory.consoleUser(activity.user()) != credential) {
      end(PgError.fatal(PgError.ADMIN_SHUTDOWN, "the console is closed to this user"));
    }
  }

  @Override
  public void end(@Nullable PgError error) {
    host.sessions.remove(activity, error);
    if (error != null) {
      error.write(client.out.buffer());
    }
    client.out.flushAndClose();
  }
}
