package dev.pgquiver.transport.tls;

import dev.pgquiver.transport.SetupException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.Base64;

/** Reads certificates and writes PEM. The JDBC jar uses it, so it needs the JDK alone. */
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
