package dev.pgquiver.auth;

import java.util.Arrays;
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

  /** An unchanged password keeps its credential, and with it any key recovered from a client. */
  public Credential credential(String user, String password, @Nullable Credential known) {
    return known != null && known.hasSecret(password)
        ? known
        : new Credential(user, password, salt(user));
  }
}
