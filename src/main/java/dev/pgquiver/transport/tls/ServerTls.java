package dev.pgquiver.transport.tls;

import static java.util.Objects.requireNonNullElseGet;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.QuicTuning;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.codec.quic.QuicSslContext;
import io.netty.handler.codec.quic.QuicSslContextBuilder;
import io.netty.handler.ssl.ApplicationProtocolConfig;
import io.netty.handler.ssl.ApplicationProtocolConfig.Protocol;
import io.netty.handler.ssl.ApplicationProtocolConfig.SelectedListenerFailureBehavior;
import io.netty.handler.ssl.ApplicationProtocolConfig.SelectorFailureBehavior;
import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.internal.logging.InternalLogger;
import io.netty.util.internal.logging.InternalLoggerFactory;
import java.nio.file.Path;
import java.security.cert.X509Certificate;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** A listener's certificate. A new one serves new connections, and leaves open ones alone. */
public final class ServerTls {
  private static final InternalLogger LOG = InternalLoggerFactory.getInstance(ServerTls.class);

  /**
   * Where certificates come from.
   *
   * @param directory holds the CA; without it, one is made for the life of the process
   * @param certificate with {@code key}, the operator's own; else the CA in the directory signs one
   * @param clientCa if set, edges and other QUIC clients need a certificate that it signed
   * @param userCa signs the certificates with which users log in over TCP
   */
  public record Source(
      @Nullable Path directory,
      List<String> hostnames,
      @Nullable Path certificate,
      @Nullable Path key,
      @Nullable Path clientCa,
      @Nullable Path userCa) {}

  private record Loaded(
      CertifiedKey certificate,
      List<X509Certificate> clientCas,
      List<X509Certificate> userCas,
      QuicSslContext quic,
      SslContext tcp) {}

  private final Source source;
  private final Authority authority;
  private volatile @Nullable Loaded loaded;
  private String lastProblem = "";

  public ServerTls(Source source) {
    if ((source.certificate == null) != (source.key == null)) {
      throw new SetupException(
          "a certificate and its key go together; set both pgquiver.tls.certificate and"
              + " pgquiver.tls.key");
    }
    this.source = source;
    this.authority =
        source.directory == null ? Authority.temporary() : Authority.in(source.directory);
  }

  /** The first call takes most of a second, for which clients without TLS need not wait. */
  private Loaded loaded() {
    Loaded ready = loaded;
    return ready != null ? ready : loadFirst();
  }

  private synchronized Loaded loadFirst() {
    QuicTuning.requireNativeLibrary();
    Loaded first = requireNonNullElseGet(loaded, () -> load(null, Instant.now()));
    loaded = first;
    return first;
  }

  /** Takes up changed files, or renews the generated certificate. Returns whether it did. */
  public synchronized boolean refresh(Instant now) {
    Loaded before = loaded;
    if (before == null) {
      return false;
    }
    try {
      loaded = load(before, now);
      lastProblem = "";
    } catch (SetupException problem) {
      if (!lastProblem.equals(problem.getMessage())) {
        LOG.warn("The certificate in use stays: {}", problem.getMessage());
      }
      lastProblem = String.valueOf(problem.getMessage());
    }
    return loaded != before;
  }

  private Loaded load(@Nullable Loaded current, Instant now) {
    CertifiedKey certificate;
    if (source.certificate != null && source.key != null) {
      certificate = CertifiedKey.read(source.certificate, source.key);
    } else if (current != null
        && now.plus(Authority.LIFETIME.dividedBy(3))
            .isBefore(current.certificate.leaf().getNotAfter().toInstant())) {
      certificate = current.certificate;
    } else {
      certificate = authority.issue(source.hostnames);
    }
    List<X509Certificate> clientCas =
        source.clientCa == null ? List.of() : List.of(Pem.certificates(source.clientCa));
    List<X509Certificate> userCas =
        source.userCa == null ? List.of() : List.of(Pem.certificates(source.userCa));
    if (current != null
        && current.certificate.chain().equals(certificate.chain())
        && current.clientCas.equals(clientCas)
        && current.userCas.equals(userCas)) {
      return current;
    }
    QuicSslContextBuilder quic =
        QuicSslContextBuilder.forServer(certificate.key(), null, certificate.chainArray())
            .applicationProtocols(EdgeProtocol.ALPN, "postgresql", "h3")
            .earlyData(true);
    // Netty chooses BoringSSL, whose handshakes need no warming up, where it loads.
    SslContextBuilder tcp =
        SslContextBuilder.forServer(certificate.key(), certificate.chain())
            .applicationProtocolConfig(alpn(EdgeProtocol.ALPN, "postgresql"));
    if (!clientCas.isEmpty()) {
      quic.trustManager(clientCas.toArray(new X509Certificate[0])).clientAuth(ClientAuth.REQUIRE);
    }
    if (!clientCas.isEmpty() || !userCas.isEmpty()) {
      tcp.trustManager(Stream.concat(clientCas.stream(), userCas.stream()).toList())
          .clientAuth(ClientAuth.OPTIONAL);
    }
    try {
      return new Loaded(certificate, clientCas, userCas, quic.build(), tcp.build());
    } catch (SSLException unusable) {
      throw new SetupException(
          "the certificate cannot be used ("
              + unusable.getMessage()
              + "); give an RSA or EC certificate",
          unusable);
    }
  }

  static ApplicationProtocolConfig alpn(String... protocols) {
    return new ApplicationProtocolConfig(
        Protocol.ALPN,
        SelectorFailureBehavior.NO_ADVERTISE,
        SelectedListenerFailureBehavior.ACCEPT,
        protocols);
  }

  public QuicSslContext quic() {
    return loaded().quic;
  }

  public SslHandler newTcpHandler(ByteBufAllocator allocator) {
    return loaded().tcp.newHandler(allocator);
  }

  public CertifiedKey certificate() {
    return loaded().certificate;
  }

  public Authority authority() {
    return authority;
  }

  public boolean isGenerated() {
    return source.certificate == null;
  }

  /** The TLS version of any duplex, or the empty string if it is not encrypted. */
  public static String versionOf(Duplex peer) {
    if (!(peer instanceof ChannelDuplex socket)) {
      return "TLSv1.3";
    }
    SslHandler handler = socket.channel().pipeline().get(SslHandler.class);
    return handler == null ? "" : handler.engine().getSession().getProtocol();
  }

  /** Whether a TLS peer may act as an edge. */
  public boolean admitsEdge(SSLEngine engine) {
    return source.clientCa == null || PeerCertificates.signedBy(loaded().clientCas, engine) != null;
  }

  /** The user whose certificate a TLS peer has shown, if it has. */
  public @Nullable String userOf(SSLEngine engine) {
    X509Certificate shown = PeerCertificates.signedBy(loaded().userCas, engine);
    return shown == null ? null : PeerCertificates.commonName(shown);
  }
}
