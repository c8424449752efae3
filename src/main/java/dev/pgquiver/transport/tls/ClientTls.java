package dev.pgquiver.transport.tls;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.QuicTuning;
import dev.pgquiver.transport.SetupException;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.codec.quic.QuicSslContext;
import io.netty.handler.codec.quic.QuicSslContextBuilder;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslProvider;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import io.netty.util.NetUtil;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.interfaces.ECKey;
import java.util.List;
import javax.net.ssl.SNIServerName;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.StandardConstants;
import org.jspecify.annotations.Nullable;

/**
 * What a caller trusts, and who it is.
 *
 * @param ca the certificates to trust; the JVM's own if null
 * @param certificate with {@code key}, shown to an appliance that asks for one
 * @param decoded what is in those two, if the caller has read them. Otherwise the key must be PKCS
 *     #8.
 */
public record ClientTls(
    @Nullable Path ca,
    @Nullable Path certificate,
    @Nullable Path key,
    @Nullable CertifiedKey decoded) {
  public ClientTls(@Nullable Path ca, @Nullable Path certificate, @Nullable Path key) {
    this(ca, certificate, key, null);
  }

  public ClientTls {
    if ((certificate == null) != (key == null)) {
      throw new SetupException(
          "a client certificate and its key go together; give both or neither");
    }
    if (decoded != null
        && decoded.key() instanceof ECKey curve
        && curve.getParams().getOrder().bitLength() > 384) {
      throw new SetupException(
          "QUIC cannot sign with the curve of " + key + "; give an RSA, P-256 or P-384 key");
    }
  }

  public QuicSslContext quic(String protocol) {
    QuicTuning.requireNativeLibrary();
    QuicSslContextBuilder builder =
        QuicSslContextBuilder.forClient()
            .applicationProtocols(protocol)
            .endpointIdentificationAlgorithm("HTTPS")
            .earlyData(true);
    if (ca != null) {
      builder.trustManager(Pem.certificates(ca));
    }
    try {
      if (decoded != null) {
        builder.keyManager(decoded.key(), null, decoded.chainArray());
      } else if (certificate != null && key != null) {
        builder.keyManager(key.toFile(), null, certificate.toFile());
      }
      return builder.build();
    } catch (IllegalArgumentException unreadable) {
      throw new SetupException(
          "cannot read "
              + certificate
              + " and "
              + key
              + "; give a PEM certificate and its unencrypted PKCS #8 key",
          unreadable);
    }
  }

  public SslContext tcp(String protocol) {
    SslContextBuilder builder =
        SslContextBuilder.forClient()
            .sslProvider(SslProvider.JDK)
            .applicationProtocolConfig(ServerTls.alpn(protocol))
            .endpointIdentificationAlgorithm("HTTPS");
    if (ca != null) {
      builder.trustManager(Pem.certificates(ca));
    }
    if (decoded != null) {
      builder.keyManager(decoded.key(), decoded.chain());
    } else if (certificate != null && key != null) {
      builder.keyManager(certificate.toFile(), key.toFile());
    }
    return build(builder);
  }

  /** For a PostgreSQL server. Without {@code verify}, any certificate passes. */
  public static SslContext forPostgres(
      @Nullable String trustedPem, boolean verify, boolean verifyHost, @Nullable CertifiedKey own) {
    SslContextBuilder builder =
        SslContextBuilder.forClient()
            .sslProvider(SslProvider.JDK)
            .endpointIdentificationAlgorithm(verifyHost ? "HTTPS" : null);
    if (own != null) {
      builder.keyManager(own.key(), own.chain());
    }
    try {
      if (!verify) {
        builder.trustManager(InsecureTrustManagerFactory.INSTANCE);
      } else if (trustedPem != null) {
        builder.trustManager(Pem.certificates(trustedPem.getBytes(UTF_8)));
      }
    } catch (CertificateException unreadable) {
      throw new SetupException("sslRootCert holds no PEM certificate", unreadable);
    }
    return build(builder);
  }

  /**
   * By itself, the JDK sends no name that lacks a dot or has an underscore, and proxies route by
   * it.
   */
  static SslHandler handlerFor(SslContext context, HostPort server) {
    SslHandler handler = context.newHandler(ByteBufAllocator.DEFAULT, server.host(), server.port());
    String name = server.host().replaceFirst("\\.$", "");
    if (NetUtil.createByteArrayFromIpAddressString(name) == null) {
      SSLParameters parameters = handler.engine().getSSLParameters();
      parameters.setServerNames(
          List.of(new SNIServerName(StandardConstants.SNI_HOST_NAME, name.getBytes(US_ASCII)) {}));
      handler.engine().setSSLParameters(parameters);
    }
    return handler;
  }

  private static SslContext build(SslContextBuilder builder) {
    try {
      return builder.build();
    } catch (SSLException unusable) {
      throw new SetupException("TLS cannot be set up (" + unusable.getMessage() + ")", unusable);
    }
  }
}
