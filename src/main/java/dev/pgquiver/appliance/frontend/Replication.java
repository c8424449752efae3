package dev.pgquiver.appliance.frontend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.PoolUser;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.session.SessionStatus;
import io.netty.util.concurrent.Future;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A replication connection: it gets a server connection of its own, and its bytes pass unread. */
final class Replication
    implements ClientConnection.Listener, ServerConnection.Borrower, SessionActivity.Control {
  private static final long REVIEW_EVERY_MS = 100;

  private final ClientRegistry host;
  private final ClientConnection client;
  private final Opening.Startup startup;
  private final Pool pool;

  private final PoolUser user;
  private final SessionActivity activity;
  private final long since = System.nanoTime();
  private @Nullable BackendDatabase backend;
  private @Nullable ServerConnection server;
  private @Nullable Future<?> reviews;
  private boolean ended;

  Replication(
      ClientRegistry host,
      ClientConnection client,
      Opening.Startup startup,
      Pool pool,
      Credential credential) {
    this.host = host;
    this.client = client;
    // The server must not read it as another kind than the access rules did.
    this.startup =
        startup.with("replication", startup.isPhysicalReplication() ? "true" : "database");
    this.pool = pool;

    this.user = pool.admit(credential);
    this.activity = host.sessions.create(client, startup, pool, this);
  }

  void start() {
    client.listen(this);
    host.sessions.add(activity);
    // Nothing else ticks a connection that is in no pool, and a check can depose its backend.
    reviews =
        client
            .channel
            .eventLoop()
            .scheduleWithFixedDelay(this::review, REVIEW_EVERY_MS, REVIEW_EVERY_MS, MILLISECONDS);
    review();
  }

  /** A pool that has just woken does not know its primary yet. */
  private void findPrimary() {
    BackendDatabase primary = pool.backends.primary(0);
    if (primary != null) {
      backend = primary;
      dial(primary);
    } else if (pool.backends.all().stream().allMatch(each -> each.health().isChecked())
        || Timeouts.passed(pool.config().timeouts().connectMs(), System.nanoTime() - since)) {
      end(
          PgError.fatal(
              PgError.CANNOT_CONNECT_NOW,
              "pool \"" + pool.name() + "\" has no primary; try again shortly"));
    }
  }

  private void dial(BackendDatabase primary) {
    primary
        .openOwn(client.loop, user.loginPool().credential(), startup.parameters())
        .whenComplete(
            (opened, failure) -> {
              if (failure != null) {
                end(PgException.errorOf(failure));
              } else if (ended) {
                opened.close();
              } else {
                server = opened;
                opened.lendTo(this);
                activity.lend(opened, System.nanoTime());
                activity.enter(SessionStatus.ACTIVE, System.nanoTime());
                ServerMessages.greeting(
                    client.out.buffer(), opened.state.reported().values(), activity.key);
                relay();
              }
            });
  }

  private void relay() {
    if (server != null && !ended) {
      client.in.passAll(server.out);
      server.in.passAll(client.out);
      server.out.flush();
      client.out.flush();
      server.out.setReading(client.channel.isWritable());
    }
    client.out.setReading(server != null && server.channel.isWritable());
  }

  @Override
  public void clientSpoke() {
    relay();
  }

  @Override
  public void serverSpoke() {
    relay();
  }

  @Override
  public void clientWritable() {
    client.channel.eventLoop().execute(this::relay);
  }

  @Override
  public void serverWritable() {
    relay();
  }

  @Override
  public void tick(long now) {}

  @Override
  public CompletableFuture<?> cancel() {
    return server == null || ended ? CompletableFuture.completedFuture(true) : server.cancel();
  }

  @Override
  public void review() {
    if (ended) {
      return;
    }
    pool.noteUse();
    if (user.removal() != null) {
      end(user.removal());
    } else if (backend == null) {
      findPrimary();
    } else if (host.draining || !backend.isInService() || pool.backends.isSuperseded(backend)) {
      end(
          PgError.fatal(
              PgError.ADMIN_SHUTDOWN,
              "backend \""
                  + backend.name()
                  + "\" is no longer this pool's primary, or pgquiver is shutting down; connect"
                  + " again"));
    }
  }

  @Override
  public void serverClosed() {
    end(null);
  }

  @Override
  public void clientGone() {
    end(null);
  }

  @Override
  public void end(@Nullable PgError error) {
    if (ended) {
      return;
    }
    ended = true;
    if (reviews != null) {
      reviews.cancel(false);
    }
    pool.dismiss(user);
    host.sessions.remove(activity, error);
    // Once bytes have passed unread, an error might land inside a message.
    if (server != null) {
      server.socket.close();
    } else if (error != null) {
      error.asFatal().write(client.out.buffer());
    }
    client.out.flushAndClose();
  }

  @Override
  public boolean isReplication() {
    return true;
  }
}
