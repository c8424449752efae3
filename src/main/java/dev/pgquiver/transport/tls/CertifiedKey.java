package dev.pgquiver.transport.tls;

import dev.pgquiver.transport.SetupException;
import java.io.IOException;
import java.io.Reader;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.Signature;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.List;
import org.bouncycastle.asn1.pkcs.PKCSObjectIdentifiers;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;

/** A private key and its certificate chain. */
public record CertifiedKey(PrivateKey key, List<X509Certificate> chain) {
  public static CertifiedKey read(Path certificate, Path key) {
    CertifiedKey read = new CertifiedKey(readKey(key), List.of(Pem.certificates(certificate)));
    if (!read.isPair()) {
      throw new SetupException(
          key + " is not the key of " + certificate + "; give the two that belong together");
    }
    return read;
  }

  private static PrivateKey readKey(Path file) {
    try (Reader text = new StringReader(Pem.blocksOnNewLines(Files.readAllBytes(file)));
        PEMParser parser = new PEMParser(text)) {
      for (Object item = parser.readObject(); item != null; item = parser.readObject()) {
        PrivateKeyInfo info =
            item instanceof PEMKeyPair pair
                ? pair.getPrivateKeyInfo()
                : item instanceof PrivateKeyInfo plain ? plain : null;
        if (info != null) {
          String algorithm =
              info.getPrivateKeyAlgorithm()
                      .getAlgorithm()
                      .equals(PKCSObjectIdentifiers.rsaEncryption)
                  ? "RSA"
                  : "EC";
          return KeyFactory.getInstance(algorithm)
              .generatePrivate(new PKCS8EncodedKeySpec(info.getEncoded()));
        }
      }
      throw new IOException("no key");
    } catch (IOException | GeneralSecurityException unreadable) {
      throw new SetupException(
          "cannot read a private key from "
              + file
              + "; give the path of an unencrypted RSA or EC key in PEM",
          unreadable);
    }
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
