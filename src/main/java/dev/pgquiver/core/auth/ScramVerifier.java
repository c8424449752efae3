package dev.pgquiver.core.auth;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.ongres.saslprep.SASLprep;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** What a server needs to check a SCRAM-SHA-256 proof, as pg_authid stores it. */
public record ScramVerifier(int iterations, byte[] salt, byte[] storedKey, byte[] serverKey) {
  public static final int DEFAULT_ITERATIONS = 4096;

  /** A peer that asks for more is refused, since the work would be ours. */
  public static final int MAX_ITERATIONS = 1_000_000;

  private static final Pattern FORM =
      Pattern.compile("SCRAM-SHA-256\\$(\\d{1,7}):([^$]+)\\$([^:]{44}):(.{44})");

  /** A verifier with the ClientKey behind it, which is enough to log in. */
  public record Keys(ScramVerifier verifier, byte[] clientKey) {}

  public static @Nullable ScramVerifier parse(String text) {
    Matcher parts = FORM.matcher(text);
    if (!parts.matches()) {
      return null;
    }
    return new ScramVerifier(
        Integer.parseInt(parts.group(1)),
        Crypto.unbase64(parts.group(2)),
        Crypto.unbase64(parts.group(3)),
        Crypto.unbase64(parts.group(4)));
  }

  /** Runs PBKDF2, so never call it on an event loop. */
  public static Keys derive(String password, byte[] salt, int iterations) {
    byte[] salted = Crypto.pbkdf2(normalize(password), salt, iterations);
    byte[] clientKey = Crypto.hmac(salted, "Client Key");
    return new Keys(
        new ScramVerifier(
            iterations, salt, Crypto.sha256(clientKey), Crypto.hmac(salted, "Server Key")),
        clientKey);
  }

  /** As in PostgreSQL, a password that SASLprep rejects is used as it is. */
  private static String normalize(String password) {
    if (password.chars().allMatch(c -> c < 0x80)) {
      return password;
    }
    try {
      return new SASLprep().prepareStored(password);
    } catch (IllegalArgumentException | IndexOutOfBoundsException prohibited) {
      return password;
    }
  }

  /** Looks real to a client and matches no password, so that unknown users cannot be told apart. */
  public static ScramVerifier decoy(byte[] salt) {
    return new ScramVerifier(DEFAULT_ITERATIONS, salt, Crypto.random(32), Crypto.random(32));
  }

  /** The ClientKey inside a proof, or null if the proof is wrong. */
  public byte @Nullable [] recoverClientKey(byte[] authMessage, byte[] proof) {
    if (proof.length != 32) {
      return null;
    }
    byte[] clientKey = Crypto.xor(proof, Crypto.hmac(storedKey, authMessage));
    return MessageDigest.isEqual(Crypto.sha256(clientKey), storedKey) ? clientKey : null;
  }

  boolean hasSalt(byte[] other, int rounds) {
    return iterations == rounds && Arrays.equals(salt, other);
  }

  /** The server-final-message. */
  public byte[] signature(byte[] authMessage) {
    return ("v=" + Crypto.base64(Crypto.hmac(serverKey, authMessage))).getBytes(US_ASCII);
  }

  /** Runs PBKDF2. */
  public boolean matches(String password) {
    return MessageDigest.isEqual(derive(password, salt, iterations).verifier.storedKey, storedKey);
  }

  public String format() {
    return "SCRAM-SHA-256$"
        + iterations
        + ":"
        + Crypto.base64(salt)
        + "$"
        + Crypto.base64(storedKey)
        + ":"
        + Crypto.base64(serverKey);
  }
}
