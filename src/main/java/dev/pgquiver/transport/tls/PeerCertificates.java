package dev.pgquiver.transport.tls;

import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.util.Arrays;
import java.util.List;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import org.bouncycastle.asn1.ASN1String;
import org.bouncycastle.asn1.x500.RDN;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x500.style.BCStyle;
import org.jspecify.annotations.Nullable;

/**
 * Reads what a client has shown. One port trusts the authorities of edges and of users, so each use
 * asks again.
 */
final class PeerCertificates {
  private PeerCertificates() {}

  /** The client's certificate, if one of these authorities stands behind it. */
  static @Nullable X509Certificate signedBy(List<X509Certificate> authorities, SSLEngine engine) {
    try {
      if (authorities.isEmpty()) {
        return null;
      }
      X509Certificate[] chain =
          Arrays.stream(engine.getSession().getPeerCertificates()).toArray(X509Certificate[]::new);
      KeyStore trusted = KeyStore.getInstance(KeyStore.getDefaultType());
      trusted.load(null, null);
      for (X509Certificate authority : authorities) {
        trusted.setCertificateEntry("ca" + trusted.size(), authority);
      }
      TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
      factory.init(trusted);
      ((X509TrustManager) factory.getTrustManagers()[0])
          .checkClientTrusted(chain, chain[0].getPublicKey().getAlgorithm());
      return chain[0];
    } catch (IOException | GeneralSecurityException untrusted) {
      return null;
    }
  }

  /** Null unless it has exactly one. */
  static @Nullable String commonName(X509Certificate certificate) {
    RDN[] names =
        X500Name.getInstance(certificate.getSubjectX500Principal().getEncoded())
            .getRDNs(BCStyle.CN);
    return names.length == 1
            && !names[0].isMultiValued()
            && names[0].getFirst().getValue() instanceof ASN1String text
        ? text.getString()
        : null;
  }
}
