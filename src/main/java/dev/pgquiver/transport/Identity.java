package dev.pgquiver.transport;

import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.PrivateKey;
import java.security.Signature;
import java.security.cert.X509Certificate;
import java.util.List;

/** A private key and its certificate chain. */
public record Identity(PrivateKey key, List<X509Certificate> chain) {
  public static Identity read(Path certificate, Path key) {
    Identity identity = new Identity(Pem.key(key), List.of(Pem.certificates(certificate)));
    if (!identity.isPair()) {
      throw new SetupException(
          key + " is not the key of " + certificate + "; give the two that belong together");
    }
    return identity;
  }

  public X509Certificate leaf() {
    return chain.get(0);
  }

  X509Certificate[] chainArray() {
    return chain.toArray(new X509Certificate[0]);
  }

  String signatureAlgorithm() {
    return key.getAlgorithm().equals("RSA") ? "SHA256withRSA" : "SHA256withECDSA";
  }

  private boolean isPair() {
    try {
      Signature signature = Signature.getInstance(signatureAlgorithm());
      signature.initSign(key);
      byte[] signed = signature.sign();
      signature.initVerify(leaf().getPublicKey());
      return signature.verify(signed);
    } catch (GeneralSecurityException mismatch) {
      return false;
    }
  }

  @Override
  public String toString() {
    return leaf().getSubjectX500Principal().getName();
  }
}
