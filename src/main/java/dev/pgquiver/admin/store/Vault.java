package dev.pgquiver.admin.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.transport.SetupException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.Base64;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Encrypts passwords with AES-GCM, under a key that is kept outside the database. */
public final class Vault {
  private static final int NONCE = 12;

  private final byte[] key;

  public Vault(String secret) {
    if (secret.length() < 16) {
      throw new SetupException(
          "the secret key is under 16 characters; make one with: openssl rand -base64 32");
    }
    key = Crypto.sha256(secret.getBytes(UTF_8));
  }

  public byte[] derive(String purpose) {
    return Crypto.hmac(key, purpose);
  }

  String seal(String plain) {
    byte[] nonce = Crypto.random(NONCE);
    try {
      byte[] sealed = cipher(Cipher.ENCRYPT_MODE, nonce).doFinal(plain.getBytes(UTF_8));
      return Base64.getEncoder()
          .encodeToString(
              ByteBuffer.allocate(NONCE + sealed.length).put(nonce).put(sealed).array());
    } catch (GeneralSecurityException impossible) {
      throw new IllegalStateException(impossible);
    }
  }

  String open(String sealed) {
    try {
      byte[] bytes = Base64.getDecoder().decode(sealed);
      return new String(
          cipher(Cipher.DECRYPT_MODE, bytes).doFinal(bytes, NONCE, bytes.length - NONCE), UTF_8);
    } catch (GeneralSecurityException | IllegalArgumentException wrong) {
      throw new SetupException(
          "the secret key does not open the store; set PGQUIVER_SECRET_KEY, or"
              + " secret.key, to the key that it was written with");
    }
  }

  private Cipher cipher(int mode, byte[] nonce) throws GeneralSecurityException {
    Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
    cipher.init(
        mode,
        new SecretKeySpec(derive("passwords"), "AES"),
        new GCMParameterSpec(128, nonce, 0, NONCE));
    return cipher;
  }
}
