package dev.pgquiver.transport.tls;

import dev.pgquiver.transport.SetupException;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.List;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import org.bouncycastle.asn1.x509.GeneralName;

/**
 * TLS between the appliances of a fleet. Both ends show a certificate from their common authority,
 * under a name that no host has, so that a certificate which it signed for an edge will not do.
 */
public final class PeerTls {
  private static final String NAME = "fleet.pgquiver.invalid";
  private static final Duration RENEWED_AFTER = Authority.LIFETIME.dividedBy(3);

  private record Contexts(SslContext client, SslContext server, Instant madeAt) {}

  private final Authority authority;
  private volatile Contexts contexts;

  /** It takes most of a second. */
  public PeerTls(Authority authority) {
    this.authority = authority;
    this.contexts = newContexts();
  }

  private Contexts newContexts() {
    CertifiedKey own = authority.issue(List.of(NAME));
    try {
      return new Contexts(
          SslContextBuilder.forClient()
              .keyManager(own.key(), own.chain())
              .trustManager(authority.certificate())
              .endpointIdentificationAlgorithm("HTTPS")
              .build(),
          SslContextBuilder.forServer(own.key(), own.chain())
              .trustManager(authority.certificate())
              .clientAuth(ClientAuth.REQUIRE)
              .build(),
          Instant.now());
    } catch (SSLException unusable) {
      throw new SetupException("TLS cannot be set up (" + unusable.getMessage() + ")", unusable);
    }
  }

  public void renewIfDue() {
    if (contexts.madeAt.plus(RENEWED_AFTER).isBefore(Instant.now())) {
      contexts = newContexts();
    }
  }

  public SslHandler newClientHandler(int port) {
    return contexts.client.newHandler(ByteBufAllocator.DEFAULT, NAME, port);
  }

  public SslHandler newServerHandler() {
    return contexts.server.newHandler(ByteBufAllocator.DEFAULT);
  }

  /** Whether the client of a finished handshake is an appliance. */
  public boolean admits(SSLEngine engine) {
    X509Certificate shown = PeerCertificates.signedBy(List.of(authority.certificate()), engine);
    try {
      Collection<List<?>> names = shown == null ? null : shown.getSubjectAlternativeNames();
      return names != null && names.contains(List.of(GeneralName.dNSName, NAME));
    } catch (CertificateException unreadable) {
      return false;
    }
  }
}
