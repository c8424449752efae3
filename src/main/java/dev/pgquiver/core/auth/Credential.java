package dev.pgquiver.core.auth;

import dev.pgquiver.core.auth.ScramVerifier.Keys;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A user's password in whatever form it was given: it checks clients and logs in to servers. */
public final class Credential {
  /** The server asks for the very password whose verifier this is, but no key is known yet. */
  public static final PgError NO_KEY_YET =
      PgError.fatal(
          PgError.WRONG_PASSWORD,
          "the user is stored as a SCRAM verifier, and so can reach the server only after a client"
              + " has logged in");

  /** Stands for no password. No configuration or message can hold it. */
  static final String NONE = "\0";

  private final String user;
  private final String secret;
  private final @Nullable String plain;
  private final byte[] salt;
  private volatile @Nullable ScramVerifier verifier;

  /** For a plain password that is checked beside a verifier with another salt. */
  private volatile @Nullable ScramVerifier resalted;

  private volatile @Nullable Credential previous;
  private volatile @Nullable String serverPasswordFile;

  /** What a server last accepted in its place: the previous password, or that of the file. */
  private volatile @Nullable Credential standIn;

  /** The latest keys, which spare PBKDF2 for new connections. Each shard may salt differently. */
  private volatile List<Keys> keys = List.of();

  /** The salt is used for a plain password only. */
  public Credential(String user, String secret, byte[] salt) {
    this.user = user;
    this.secret = secret;
    this.salt = salt;
    this.verifier = ScramVerifier.parse(secret);
    this.plain = verifier != null || Md5.isVerifier(secret) || secret.equals(NONE) ? null : secret;
  }

  public String user() {
    return user;
  }

  public boolean hasSecret(String other) {
    return secret.equals(other);
  }

  public boolean hasSecretOf(Credential other) {
    return secret.equals(other.secret);
  }

  /**
   * For another pool, which may pair it with another previous password. It keeps what has been
   * derived.
   */
  public Credential copy() {
    Credential copy = new Credential(user, secret, salt);
    copy.keys = keys;
    return copy;
  }

  private boolean isMd5() {
    return Md5.isVerifier(secret);
  }

  /** Whether its clients must be challenged with MD5. */
  public boolean needsMd5() {
    return passwords().stream().anyMatch(Credential::isMd5);
  }

  public @Nullable Credential previous() {
    return previous;
  }

  public @Nullable String serverPasswordFile() {
    return serverPasswordFile;
  }

  /** Says what else the user has. */
  public void accompany(@Nullable Credential earlier, @Nullable String file) {
    previous = earlier == this ? null : earlier;
    serverPasswordFile = file;
  }

  /** This and the previous one, if there is one. */
  public List<Credential> passwords() {
    Credential earlier = previous;
    return earlier == null ? List.of(this) : List.of(this, earlier);
  }

  /** The same in the order in which to try them on a server. */
  public List<Credential> forServer() {
    List<Credential> all = passwords();
    return all.size() == 2 && (all.get(1) == standIn || !hasKey())
        ? List.of(all.get(1), this)
        : all;
  }

  /** A server has let this one of {@link #forServer} in. */
  public void noteAccepted(Credential accepted) {
    standIn = accepted == this ? null : accepted;
  }

  /** The user with the password that its file holds now. An unchanged one keeps its keys. */
  public Credential withFilePassword(String password) {
    Credential known = standIn;
    return known != null && known.hasSecret(password)
        ? known
        : new Credential(user, password, salt);
  }

  /**
   * A verifier for each of {@link #passwords}. They share a salt, since a client is challenged
   * before it is known which it has.
   */
  public CompletableFuture<Map<Credential, ScramVerifier>> verifiers(Executor workers) {
    List<Credential> all = passwords();
    Credential salted = all.stream().filter(each -> each.plain == null).findFirst().orElse(this);
    Credential other = all.get(salted == this ? all.size() - 1 : 0);
    return salted
        .verifier(workers)
        .thenCompose(
            first ->
                other == salted
                    ? CompletableFuture.completedFuture(Map.of(salted, first))
                    : other
                        .verifierLike(first, workers)
                        .thenApply(second -> Map.of(salted, first, other, second)));
  }

  private CompletableFuture<ScramVerifier> verifierLike(ScramVerifier model, Executor workers) {
    ScramVerifier known = resalted;
    if (plain == null || model.hasSalt(salt, ScramVerifier.DEFAULT_ITERATIONS)) {
      return verifier(workers);
    }
    return known != null && known.hasSalt(model.salt(), model.iterations())
        ? CompletableFuture.completedFuture(known)
        : CompletableFuture.supplyAsync(
            () ->
                resalted =
                    ScramVerifier.derive(secret, model.salt(), model.iterations()).verifier(),
            workers);
  }

  /** The verifier for clients. It is derived on first use, since a pool may list thousands. */
  public CompletableFuture<ScramVerifier> verifier(Executor workers) {
    ScramVerifier known = verifier;
    return known != null
        ? CompletableFuture.completedFuture(known)
        : CompletableFuture.supplyAsync(this::deriveVerifier, workers);
  }

  private synchronized ScramVerifier deriveVerifier() {
    ScramVerifier derived = verifier;
    if (derived == null) {
      derived =
          plain == null
              ? ScramVerifier.decoy(salt)
              : ScramVerifier.derive(secret, salt, ScramVerifier.DEFAULT_ITERATIONS).verifier();
      verifier = derived;
    }
    return derived;
  }

  /** Checks a client's proof. The key in a right one is kept if there is no plain password. */
  public boolean accepts(ScramVerifier against, ScramServer.Transcript transcript) {
    byte[] clientKey = against.recoverClientKey(transcript.authMessage(), transcript.proof());
    if (clientKey != null && plain == null) {
      keepKeys(new Keys(against, clientKey));
    }
    return clientKey != null;
  }

  /** False for a SCRAM verifier until a client has logged in with it. */
  public boolean canLogIn() {
    Credential earlier = previous;
    return hasKey() || serverPasswordFile != null || (earlier != null && earlier.hasKey());
  }

  private boolean hasKey() {
    return plain != null || !keys.isEmpty() || isMd5() || secret.equals(NONE);
  }

  public byte[] md5Response(byte[] challenge) {
    return Md5.response(isMd5() ? secret : Md5.verifier(user, plain("an MD5")), challenge);
  }

  CompletableFuture<Keys> keys(byte[] serverSalt, int iterations, Executor workers) {
    Keys known = keysFor(serverSalt, iterations);
    if (known != null) {
      return CompletableFuture.completedFuture(known);
    }
    ScramVerifier own = plain == null ? verifier : null;
    if (own != null && own.hasSalt(serverSalt, iterations)) {
      throw new PgException(NO_KEY_YET);
    }
    String password = plain("a different SCRAM");
    return CompletableFuture.supplyAsync(
        () -> deriveKeys(password, serverSalt, iterations), workers);
  }

  private synchronized Keys deriveKeys(String password, byte[] serverSalt, int iterations) {
    Keys derived = keysFor(serverSalt, iterations);
    if (derived == null) {
      derived = ScramVerifier.derive(password, serverSalt, iterations);
      keepKeys(derived);
    }
    return derived;
  }

  private @Nullable Keys keysFor(byte[] serverSalt, int iterations) {
    return keys.stream()
        .filter(known -> known.verifier().hasSalt(serverSalt, iterations))
        .findFirst()
        .orElse(null);
  }

  private void keepKeys(Keys latest) {
    if (keysFor(latest.verifier().salt(), latest.verifier().iterations()) == null) {
      keys = Stream.concat(Stream.of(latest), keys.stream()).limit(16).toList();
    }
  }

  String plain(String wanted) {
    if (secret.equals(NONE)) {
      throw new PgException(
          PgError.WRONG_PASSWORD,
          "the server wants a password for user \""
              + user
              + "\", who has none; give it one, or a serverUser");
    }
    if (plain == null) {
      throw new PgException(
          PgError.WRONG_PASSWORD,
          "the server wants "
              + wanted
              + " password for user \""
              + user
              + "\", which the stored verifier cannot give; store the password in plain text, or"
              + " copy rolpassword from this server");
    }
    return plain;
  }
}
