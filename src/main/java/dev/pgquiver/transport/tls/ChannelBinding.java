package dev.pgquiver.transport.tls;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.auth.Crypto;
import java.security.cert.CertificateEncodingException;
import java.security.cert.X509Certificate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLPeerUnverifiedException;
import org.jspecify.annotations.Nullable;

/** The tls-server-end-point binding of RFC 5929: a hash of the server's certificate. */
public final class ChannelBinding {
  private static final Pattern DIGEST = Pattern.compile("(?:SHA(224|256|384|512)|SHA1|MD5)with.*");

  private ChannelBinding() {}

  /** At the server's end. */
  public static byte[] own(SSLEngine engine) {
    X509Certificate own = (X509Certificate) engine.getSession().getLocalCertificates()[0];
    return hash(own, requireNonNullElse(digestOf(own), "SHA-256"));
  }

  /** At the client's end. Null if the name of the signature's algorithm gives no digest. */
  static byte @Nullable [] ofServer(SSLEngine engine) {
    try {
      X509Certificate theirs = (X509Certificate) engine.getSession().getPeerCertificates()[0];
      String digest = digestOf(theirs);
      return digest == null ? null : hash(theirs, digest);
    } catch (SSLPeerUnverifiedException anonymous) {
      return null;
    }
  }

  private static @Nullable String digestOf(X509Certificate certificate) {
    Matcher name = DIGEST.matcher(certificate.getSigAlgName());
    return name.matches() ? "SHA-" + requireNonNullElse(name.group(1), "256") : null;
  }

  private static byte[] hash(X509Certificate certificate, String digest) {
    try {
      return Crypto.digest(digest, certificate.getEncoded());
    } catch (CertificateEncodingException impossible) {
      throw new IllegalStateException(impossible);
    }
  }
}
