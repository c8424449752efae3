package dev.pgquiver.transport.tls;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.pgquiver.transport.SetupException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.Base64;
import java.util.regex.Pattern;

/** Reads certificates and writes PEM. The JDBC jar uses it, so it needs the JDK alone. */
public final class Pem {
  private static final Pattern KEY_BLOCK =
      Pattern.compile(
          "-----BEGIN ([A-Z ]*(?:KEY|PARAMETERS))-----.*?-----END \\1-----", Pattern.DOTALL);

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

  /** The same file may hold the key. */
  public static X509Certificate[] certificates(byte[] pem) throws CertificateException {
    String withoutKeys = KEY_BLOCK.matcher(blocksOnNewLines(pem)).replaceAll("");
    X509Certificate[] found =
        CertificateFactory.getInstance("X.509")
            .generateCertificates(new ByteArrayInputStream(withoutKeys.getBytes(ISO_8859_1)))
            .toArray(new X509Certificate[0]);
    if (found.length == 0) {
      throw new CertificateException("no certificate");
    }
    return found;
  }

  /** The parsers miss a block behind a byte order mark, or behind a file without a last newline. */
  static String blocksOnNewLines(byte[] pem) {
    return new String(pem, ISO_8859_1).replace("-----BEGIN", "\n-----BEGIN");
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
