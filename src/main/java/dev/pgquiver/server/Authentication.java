package dev.pgquiver.server;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.auth.Crypto;
import dev.pgquiver.auth.Grant;
import dev.pgquiver.auth.ScramServer;
import dev.pgquiver.auth.ScramVerifier;
import dev.pgquiver.config.AccessRule;
import dev.pgquiver.config.Config;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.Users;
import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Opening;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Checks one client's password, and hands the client to what it asked for. */
final class Authentication {
  private final ClientRegistry host;
  private final ClientConnection client;
  private final Opening.Startup startup;
  private final byte @Nullable [] channelBinding;
  private final Runnable passed;
  private final boolean console;
  private final String user;
  private @Nullable Pool guard;
  private @Nullable Credential credential;

  /** Takes the client's next password message; null while it is our turn. */
  private @Nullable Consumer<ByteBuf> expecting;

  private boolean finished;

  Authentication(
      ClientRegistry host,
      ClientConnection client,
      Opening.Startup startup,
      byte @Nullable [] channelBinding,
      Runnable passed) {
    this.host = host;
    this.client = client;
    this.startup = startup;
    this.channelBinding = channelBinding;
    this.passed = passed;
    this.user = startup.user();
    this.console = Config.CONSOLE_DATABASES.contains(startup.database());
  }

  void start(Opening.@Nullable ProvenLogin proven) {
    if (user.length() > 63 || startup.database().length() > 63) {
      throw new PgException(
          PgError.NOT_AUTHORIZED, "a user or database name is over 63 characters");
    }
    client.then(
        find(),
        found -> {
          credential = found.orElse(null);
          if (credential != null && credential.isMd5() && proven == null) {
            challengeMd5(credential);
            return;
          }
          boolean real = credential != null && !credential.isMd5();
          client.then(
              real
                  ? found.get().verifier(host.threads.workers())
                  : CompletableFuture.completedFuture(ScramVerifier.decoy(host.secret.salt(user))),
              verifier -> {
                if (proven == null) {
                  challengeScram(verifier);
                } else {
                  checkProven(verifier, proven);
                }
              });
        });
  }

  private CompletableFuture<Optional<Credential>> find() {
    if (console) {
      return CompletableFuture.completedFuture(
          Optional.ofNullable(host.directory.consoleUser(user)));
    }
    guard = host.directory.guardOf(startup.database());
    if (guard != null) {
      checkAccess(guard);
      return guard.users.find(user);
    }
    if (host.directory.pools().isEmpty()) {
      throw unknownDatabase();
    }
    // As in PostgreSQL, only someone with a password learns that a database does not exist.
    return CompletableFuture.completedFuture(
        host.directory.pools().stream()
            .map(pool -> pool.users.listed(user))
            .filter(Objects::nonNull)
            .findFirst());
  }

  private void checkAccess(Pool pool) {
    if (!AccessRule.allows(
        pool.config().access(), client.address.getAddress(), user, client.encrypted)) {
      throw new PgException(
          PgError.NOT_AUTHORIZED,
          "no access rule admits user \""
              + user
              + "\" from "
              + client.address.getAddress().getHostAddress()
              + (client.encrypted ? "" : " without encryption")
              + "; ask the operator to add one");
    }
  }

  private PgException unknownDatabase() {
    return new PgException(
        PgError.UNKNOWN_DATABASE,
        "database \""
            + startup.database()
            + "\" does not exist; pgquiver has no pool of that name");
  }

  void clientSpoke() {
    while (expecting != null && client.in.next()) {
      if (client.in.type() != 'p') {
        throw PgException.protocol("expected a password message");
      }
      if (!client.in.isWhole(ScramServer.MAX_MESSAGE)) {
        break;
      }
      expecting.accept(client.in.take());
    }
    if (!finished) {
      client.setBlocked(expecting == null);
    }
  }

  private void challengeMd5(Credential known) {
    byte[] salt = Crypto.random(4);
    Backend.authentication(client.out.buffer(), Backend.AUTH_MD5, salt);
    expecting =
        body ->
            verdict(
                MessageDigest.isEqual(known.md5Response(salt), ByteBufUtil.getBytes(body)),
                () -> {});
    clientSpoke();
  }

  private void challengeScram(ScramVerifier verifier) {
    ScramServer exchange = new ScramServer(verifier, channelBinding, "");
    exchange.offer(client.out.buffer());
    expecting =
        body -> {
          ScramServer.Transcript transcript = exchange.accept(body, client.out::buffer);
          if (transcript != null) {
            judge(verifier, transcript, true);
          }
        };
    clientSpoke();
  }

  /** The proof is checked against today's password. The seal shows that no eavesdropper sent it. */
  private void checkProven(ScramVerifier verifier, Opening.ProvenLogin proven) {
    ScramServer.Transcript transcript =
        new ScramServer.Transcript(proven.authMessage(), proven.proof());
    judge(
        verifier,
        transcript,
        transcript.isFromEdge()
            && MessageDigest.isEqual(grant(verifier).seal(transcript), proven.seal()));
  }

  private Grant grant(ScramVerifier verifier) {
    // Edges are told when a listed password changes, but nobody is told of one on the server.
    Duration lifetime =
        guard != null && guard.users.listed(user) != null
            ? Duration.ofDays(1)
            : Users.LOOKUP_LIFETIME;
    return new Grant(
        verifier, host.secret.sealKey(startup.database(), user), (int) lifetime.toMillis());
  }

  private void judge(ScramVerifier verifier, ScramServer.Transcript transcript, boolean genuine) {
    verdict(
        genuine && credential != null && credential.accepts(verifier, transcript),
        () -> {
          Backend.authentication(
              client.out.buffer(),
              Backend.AUTH_SASL_FINAL,
              verifier.signature(transcript.authMessage()));
          if (client.edge && !console && !startup.isReplication()) {
            grant(verifier).write(client.out.buffer());
          }
        });
  }

  private void verdict(boolean right, Runnable announce) {
    expecting = null;
    long delay = host.brake.delay(client.address.getAddress().getHostAddress() + " " + user, right);
    client.then(
        delay == 0
            ? CompletableFuture.completedFuture(true)
            : new CompletableFuture<Boolean>().completeOnTimeout(true, delay, MILLISECONDS),
        ignored -> {
          if (!right || credential == null || !isStillValid(credential)) {
            throw new PgException(
                PgError.WRONG_PASSWORD, "password authentication failed for user \"" + user + "\"");
          }
          announce.run();
          admit(credential);
        });
  }

  /** The password, or the pool that checks it, may have changed while the exchange went on. */
  private boolean isStillValid(Credential known) {
    if (console) {
      return host.directory.consoleUser(user) == known;
    }
    if (guard == null) {
      return true;
    }
    if (guard != host.directory.guardOf(startup.database())) {
      return false;
    }
    checkAccess(guard);
    Credential listed = guard.users.listed(user);
    return listed == known || (listed == null && guard.config().authQuery() != null);
  }

  private void admit(Credential known) {
    finished = true;
    passed.run();
    if (client.link != null) {
      client.link.loggedIn();
    }
    if (console) {
      new ConsoleSession(host, client, startup).start();
      return;
    }
    host.budget.requireRoomForSession();
    Pool pool = guard == null ? null : host.directory.poolOf(startup.database());
    if (pool == null) {
      throw unknownDatabase();
    }
    if (startup.isReplication()) {
      new Replication(host, client, startup, pool, known).start();
    } else {
      new SessionDriver(host, client, startup, pool, known).start();
    }
  }
}
