package dev.pgquiver.appliance.frontend;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.appliance.journal.LoginFailures;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.Users;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.auth.Grant;
import dev.pgquiver.core.auth.ScramServer;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.config.AccessRule.Proof;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.transport.tls.ChannelBinding;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/** Checks one client's password or certificate, and hands the client to what it asked for. */
final class Authentication {
  private final ClientRegistry host;
  private final ClientConnection client;
  private final Opening.Startup startup;

  /** Set if the client itself, and no edge, has TLS with the TCP port. */
  private final @Nullable SSLEngine tls;

  private final Runnable passed;
  private final boolean console;
  private final String user;
  private final LoginAddress address;
  private @Nullable Pool guard;
  private @Nullable Credential credential;
  private Proof demanded = Proof.PASSWORD;

  /** One for each of the user's passwords. */
  private Map<Credential, ScramVerifier> verifiers = Map.of();

  /** Takes the client's next password message; null while it is our turn. */
  private @Nullable Consumer<ByteBuf> expecting;

  private boolean finished;
  private boolean lookingUp;
  private boolean failureNoted;

  Authentication(
      ClientRegistry host,
      ClientConnection client,
      Opening.Startup startup,
      @Nullable SSLEngine tls,
      Runnable passed) {
    this.host = host;
    this.client = client;
    this.startup = startup;
    this.tls = tls;
    this.passed = passed;
    this.user = startup.user();
    this.console = Config.CONSOLE_DATABASES.contains(startup.database());
    this.address = new LoginAddress(client, startup, this::accessRules);
  }

  void start(Opening.@Nullable ProvenLogin proven) {
    client.then(address.settle(), settled -> identify(proven));
  }

  private List<AccessRule> accessRules() {
    if (console) {
      return host.directory.consoleAccess();
    }
    Pool pool = host.directory.guardOf(startup.database());
    return pool == null ? List.of() : pool.config().access();
  }

  private void identify(Opening.@Nullable ProvenLogin proven) {
    if (user.length() > 63 || startup.database().length() > 63) {
      throw new PgException(
          PgError.NOT_AUTHORIZED, "a user or database name is over 63 characters");
    }
    client.then(
        find(),
        found -> {
          lookingUp = false;
          credential = found.orElse(null);
          if (demanded == Proof.CERTIFICATE) {
            admit(
                found.orElseThrow(
                    () ->
                        new PgException(
                            PgError.NOT_AUTHORIZED,
                            "user \""
                                + user
                                + "\" is not known here; ask the operator to add it")));
          } else if (credential != null && credential.needsMd5() && proven == null) {
            challengeMd5(credential);
          } else {
            client.then(
                credential == null || credential.needsMd5()
                    ? CompletableFuture.completedFuture(Map.<Credential, ScramVerifier>of())
                    : credential.verifiers(host.threads.workers()),
                known -> startScram(known, proven));
          }
        });
  }

  private void startScram(
      Map<Credential, ScramVerifier> known, Opening.@Nullable ProvenLogin proven) {
    verifiers = known;
    ScramVerifier any =
        known.values().stream()
            .findAny()
            .orElseGet(() -> ScramVerifier.decoy(host.secret.salt(user)));
    if (proven == null) {
      challengeScram(any);
    } else {
      checkProven(any, proven);
    }
  }

  private CompletableFuture<Optional<Credential>> find() {
    if (console) {
      checkAccess(host.directory.consoleAccess());
      return CompletableFuture.completedFuture(
          Optional.ofNullable(host.directory.consoleUser(user)));
    }
    guard = host.directory.guardOf(startup.database());
    if (guard != null) {
      checkAccess(guard.config().access());
      lookingUp = true;
      return findIn(guard);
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

  private CompletableFuture<Optional<Credential>> findIn(Pool pool) {
    PoolConfig.AuthQuery auth = pool.config().authQuery();
    Pool own =
        auth != null && auth.followsClient() && pool.users.listed(user) == null
            ? host.directory.poolOf(startup.database())
            : null;
    if (own == null || own == pool) {
      return pool.users.find(user);
    }
    // Only someone with a password learns that the database does not exist.
    return own.users
        .find(user)
        .exceptionallyCompose(
            failure ->
                PgException.errorOf(failure).code().equals(PgError.UNKNOWN_DATABASE)
                    ? pool.users.find(user).exceptionally(alsoFailed -> Optional.empty())
                    : CompletableFuture.failedFuture(failure));
  }

  private void checkAccess(List<AccessRule> rules) {
    Proof proof = AccessRule.demand(rules, address.caller(client.address.getAddress()));
    if (proof == null) {
      throw new PgException(
          PgError.NOT_AUTHORIZED,
          "no access rule admits user \""
              + user
              + "\" from "
              + client.address.getAddress().getHostAddress()
              + (client.encrypted ? "" : " without encryption")
              + "; ask the operator to add one");
    }
    if (proof != Proof.PASSWORD && (tls == null || !user.equals(host.tls.userOf(tls)))) {
      throw new PgException(
          PgError.NOT_AUTHORIZED,
          "user \""
              + user
              + "\" needs a certificate with that common name, signed by PGQUIVER_TLS_USER_CA; show"
              + " it over TLS at the TCP port");
    }
    demanded = proof;
  }

  private PgException unknownDatabase() {
    if (startup.isPhysicalReplication()) {
      return new PgException(
          PgError.UNKNOWN_DATABASE,
          "no pool, or pools on several servers, could serve this user's replication; make a pool"
              + " named \""
              + startup.database()
              + "\" for it");
    }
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
    ServerMessages.authentication(client.out.buffer(), ServerMessages.AUTH_MD5, salt);
    expecting =
        body ->
            verdict(
                known.passwords().stream()
                    .filter(
                        password ->
                            MessageDigest.isEqual(
                                password.md5Response(salt), ByteBufUtil.getBytes(body)))
                    .findFirst()
                    .orElse(null),
                password -> {});
    clientSpoke();
  }

  private void challengeScram(ScramVerifier verifier) {
    ScramServer exchange =
        new ScramServer(verifier, tls == null ? null : ChannelBinding.own(tls), "");
    exchange.offer(client.out.buffer());
    expecting =
        body -> {
          ScramServer.Transcript transcript = exchange.accept(body, client.out::buffer);
          if (transcript != null) {
            judge(transcript, true);
          }
        };
    clientSpoke();
  }

  /** The proof is checked against today's password. The seal shows that no eavesdropper sent it. */
  private void checkProven(ScramVerifier verifier, Opening.ProvenLogin proven) {
    ScramServer.Transcript transcript =
        new ScramServer.Transcript(proven.authMessage(), proven.proof());
    boolean sealed =
        transcript.isFromEdge()
            && MessageDigest.isEqual(grant(verifier).seal(transcript), proven.seal());
    // Another appliance has told this edge of the database, so it may go there instead.
    if (sealed && guard == null && !console) {
      throw unknownDatabase();
    }
    judge(transcript, sealed);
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

  private void judge(ScramServer.Transcript transcript, boolean genuine) {
    verdict(
        verifiers.entrySet().stream()
            .filter(each -> genuine && each.getKey().accepts(each.getValue(), transcript))
            .map(Map.Entry::getKey)
            .findFirst()
            .orElse(null),
        password -> {
          ScramVerifier verifier = requireNonNull(verifiers.get(password));
          ServerMessages.authentication(
              client.out.buffer(),
              ServerMessages.AUTH_SASL_FINAL,
              verifier.signature(transcript.authMessage()));
          if (client.edge && !console && !startup.isReplication()) {
            grant(verifier).write(client.out.buffer());
          }
        });
  }

  /** {@code shown} is the password that the client has proved to have, if any. */
  private void verdict(@Nullable Credential shown, Consumer<Credential> announce) {
    boolean right = shown != null;
    expecting = null;
    // A guesser need not stay for the verdict.
    if (!right) {
      noteFailure(wrongPassword());
    }
    long delay =
        host.throttle.delay(client.address.getAddress().getHostAddress() + " " + user, right);
    client.then(
        delay == 0
            ? CompletableFuture.completedFuture(true)
            : new CompletableFuture<Boolean>().completeOnTimeout(true, delay, MILLISECONDS),
        ignored -> {
          Credential known = shown == null ? null : holderOf(shown);
          if (shown == null || known == null) {
            throw new PgException(wrongPassword());
          }
          announce.accept(shown);
          client.password = shown;
          admit(known);
        });
  }

  private PgError wrongPassword() {
    return PgError.fatal(
        PgError.WRONG_PASSWORD, "password authentication failed for user \"" + user + "\"");
  }

  void noteFailure(PgError error) {
    if (!failureNoted) {
      failureNoted = true;
      (guard == null ? host.loginFailures : guard.stats.loginFailures)
          .count(lookingUp ? LoginFailures.Reason.AUTH_QUERY : LoginFailures.Reason.of(error));
      host.threads
          .journal()
          .note(ClientEvents.loginFailed(user, client.address, startup.database(), error));
    }
  }

  /**
   * Null if the password no longer admits. It, or the pool that checks it, may have changed during
   * the exchange.
   */
  private @Nullable Credential holderOf(Credential shown) {
    if (console) {
      return host.directory.consoleUser(user) == shown ? shown : null;
    }
    if (guard == null) {
      return shown;
    }
    if (guard != host.directory.guardOf(startup.database())) {
      return null;
    }
    checkAccess(guard.config().access());
    Credential listed = guard.users.listed(user);
    if (listed == null) {
      return guard.config().authQuery() == null ? null : credential;
    }
    return listed.passwords().stream().anyMatch(shown::hasSecretOf) ? listed : null;
  }

  private void admit(Credential known) {
    finished = true;
    passed.run();
    if (client.link != null) {
      client.link.loggedIn();
    }
    if (console) {
      new ConsoleSession(host, client, startup, known).start();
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
