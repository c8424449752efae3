package dev.pgquiver.transport;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import org.bouncycastle.asn1.pkcs.PKCSObjectIdentifiers;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;

/** Reads and writes certificates and keys as PEM. */
public final class Pem {
  private Pem() {}

  public static X509Certificate[] certificates(Path file) {
    try {
      return certificates(Files.readAllBytes(file));
    } catch (IOException | CertificateException unreadable) {
      throw new SetupException(
          "cannot read certificates from " + file + "; give the path of a readable PEM file",
          unreadable);
    }
  }

  public static X509Certificate[] certificates(byte[] pem) throws CertificateException {
    X509Certificate[] found =
        CertificateFactory.getInstance("X.509")
            .generateCertificates(new ByteArrayInputStream(pem))
            .toArray(new X509Certificate[0]);
    if (found.length == 0) {
      throw new CertificateException("no certificate");
    }
    return found;
  }

  static PrivateKey key(Path file) {
    try (Reader text = Files.newBufferedReader(file, ISO_8859_1);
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

  public static String text(String label, byte[] der) {
    return "-----BEGIN "
        + label
        + "-----\n"
        + Base64.getMimeEncoder(64, new byte[] {'\n'}).encodeToString(der)
        + "\n-----END "
        + label
        + "-----\n";
  }
}
