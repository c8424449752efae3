package dev.pgquiver.core.auth;

import java.util.Arrays;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The key behind salts and seals. Appliances that share a CA share it, and so answer alike. */
public final class LoginSecret {
  private final byte[] key;

  public LoginSecret(byte[] key) {
    this.key = key;
  }

  public byte[] salt(String user) {
    return Arrays.copyOf(Crypto.hmac(key, "salt " + user), 16);
  }

  public byte[] sealKey(String database, String user) {
    return Crypto.hmac(key, "seal " + database + "\0" + user);
  }

  /**
   * An unchanged password keeps its credential, and with it any key recovered from a client. So
   * does one that becomes the previous.
   */
  public Credential credential(String user, @Nullable String password, @Nullable Credential known) {
    String secret = password == null ? Credential.NONE : password;
    return Stream.ofNullable(known)
        .flatMap(each -> each.passwords().stream())
        .filter(each -> each.hasSecret(secret))
        .findFirst()
        .orElseGet(() -> new Credential(user, secret, salt(user)));
  }
}
