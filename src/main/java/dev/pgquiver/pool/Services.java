package dev.pgquiver.pool;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.auth.Crypto;
import dev.pgquiver.transport.Loops;
import java.util.Arrays;
import java.util.concurrent.Executor;

/**
 * What all pools share.
 *
 * @param workers for what must not run on an event loop: DNS and PBKDF2
 * @param secret the same on appliances that share a CA, so that they salt passwords alike
 */
public record Services(Loops loops, Executor workers, byte[] secret) {
  public byte[] salt(String user) {
    return Arrays.copyOf(Crypto.hmac(secret, "salt " + user), 16);
  }

  public Credential credential(String user, String password) {
    return new Credential(user, password, salt(user));
  }
}
