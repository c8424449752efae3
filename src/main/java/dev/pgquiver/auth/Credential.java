package dev.pgquiver.auth;

import dev.pgquiver.auth.ScramVerifier.Keys;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A user's password in whatever form it was given: it checks clients and logs in to servers. */
public final class Credential {
  private final String user;
  private final String secret;
  private final @Nullable String plain;
  private final byte[] salt;
  private volatile @Nullable ScramVerifier verifier;

  /** The latest keys, which spare PBKDF2 for new connections. Each shard may salt differently. */
  private volatile List<Keys> keys = List.of();

  /** The salt is used for a plain password only. */
  public Credential(String user, String secret, byte[] salt) {
    this.user = user;
    this.secret = secret;
    this.salt = salt;
    this.verifier = ScramVerifier.parse(secret);
    this.plain = verifier != null || Md5.isVerifier(secret) ? null : secret;
  }

  public String user() {
    return user;
  }

  public boolean hasSecret(String other) {
    return secret.equals(other);
  }

  public boolean isMd5() {
    return Md5.isVerifier(secret);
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
      derived = ScramVerifier.derive(secret, salt, ScramVerifier.DEFAULT_ITERATIONS).verifier();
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
    return plain != null || !keys.isEmpty() || isMd5();
  }

  public byte[] md5Response(byte[] challenge) {
    return Md5.response(isMd5() ? secret : Md5.verifier(user, plain("an MD5")), challenge);
  }

  CompletableFuture<Keys> keys(byte[] serverSalt, int iterations, Executor workers) {
    Keys known = keysFor(serverSalt, iterations);
    if (known != null) {
      return CompletableFuture.completedFuture(known);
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
        .filter(
            known ->
                known.verifier().iterations() == iterations
                    && Arrays.equals(known.verifier().salt(), serverSalt))
        .findFirst()
        .orElse(null);
  }

  private void keepKeys(Keys latest) {
    if (keysFor(latest.verifier().salt(), latest.verifier().iterations()) == null) {
      keys = Stream.concat(Stream.of(latest), keys.stream()).limit(16).toList();
    }
  }

  String plain(String wanted) {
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
