package dev.pgquiver.appliance.frontend;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.session.SessionStatus;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A client of the console database. Like PgBouncer's, it takes simple queries only. */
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
  private boolean running;
  private boolean skipping;

  ConsoleSession(
      ClientRegistry host,
      ClientConnection client,
      Opening.Startup startup,
      Credential credential) {
    this.credential = credential;
    this.host = host;
    this.client = client;
    this.activity = host.sessions.create(client, startup, null, this);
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
      } else if (type == 'S') {
        skipping = false;
        ServerMessages.ready(client.out.buffer(), ServerMessages.IDLE);
      } else if (type == 'Q' && !skipping) {
        run(Wire.readText(body));
      } else if (!skipping) {
        skipping = true;
        PgError.error(
                PgError.NOT_SUPPORTED,
                "the console takes simple queries only; with JDBC, set preferQueryMode=simple")
            .write(client.out.buffer());
      }
    }
    client.setBlocked(running || !client.channel.isWritable());
  }

  private void run(String text) {
    running = true;
    activity.enter(SessionStatus.ACTIVE, System.nanoTime());
    // PAUSE can take a minute, so this gets a thread of its own.
    client.then(
        CompletableFuture.supplyAsync(
            () -> answer(text), task -> new Thread(task, "pgquiver-console").start()),
        reply -> {
          running = false;
          activity.enter(SessionStatus.IDLE, System.nanoTime());
          client.out.forward(reply, 0, reply.writerIndex());
          reply.release();
          clientSpoke();
        });
  }

  private ByteBuf answer(String text) {
    ByteBuf out = Unpooled.buffer();
    List<String> commands =
        Arrays.stream(text.split(";")).filter(command -> !command.isBlank()).toList();
    try {
      for (String command : commands) {
        host.directory.console(activity.user(), activity.address(), command.strip(), out);
      }
    } catch (PgException refusal) {
      refusal.error().asError().write(out);
    }
    if (commands.isEmpty()) {
      Wire.empty(out, 'I');
    }
    ServerMessages.ready(out, ServerMessages.IDLE);
    return out;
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
