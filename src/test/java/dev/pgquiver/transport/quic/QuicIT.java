package dev.pgquiver.transport.quic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.UdpRelay;
import dev.pgquiver.transport.tls.Authority;
import dev.pgquiver.transport.tls.CertifiedKey;
import dev.pgquiver.transport.tls.ClientTls;
import dev.pgquiver.transport.tls.Pem;
import dev.pgquiver.transport.tls.ServerTls;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.KeyStore;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import tech.kwik.core.QuicClientConnection;
import tech.kwik.core.QuicStream;

class QuicIT {
  static {
    // Now and then, an assertion in Kwik's loss detection fails on loopback and ends its thread.
    QuicIT.class.getClassLoader().setPackageAssertionStatus("tech.kwik", false);
  }

  @AutoClose final Rig rig = new Rig().pool(2, "");

  @ParameterizedTest
  @ValueSource(strings = {"postgresql", "h3"})
  void anotherQuicLibraryGetsIn(String protocol) throws Exception {
    KeyStore trusted = KeyStore.getInstance("PKCS12");
    trusted.load(null, null);
    trusted.setCertificateEntry("ca", rig.engine.tls().authority().certificate());
    QuicClientConnection connection =
        QuicClientConnection.newBuilder()
            .uri(URI.create("quic://localhost:" + rig.engine.quicPort()))
            .applicationProtocol(protocol)
            .customTrustStore(trusted)
            .build();
    connection.connect();
    for (int n = 0; n < 3; n++) {
      QuicStream stream = connection.createStream(true);
      assertThat(
              new RawClient(stream.getInputStream(), stream.getOutputStream())
                  .logIn(Postgres.USER, Postgres.PASSWORD, "shop")
                  .value("SELECT " + n))
          .isEqualTo("" + n);
    }
    assertThat(rig.engine.connections())
        .singleElement()
        .matches(link -> link.streams() == 3 && link.protocol().equals(protocol));
    connection.close();
  }

  @Test
  void anEdgeRefusesAnotherNameOrAnotherAuthority(@TempDir Path elsewhere) {
    Engine misnamed =
        rig.newEngine(
            new ServerTls.Source(rig.directory, List.of("other.example"), null, null, null, null),
            Limits.DEFAULT,
            List.of());
    Authority.in(elsewhere);
    for (int port :
        List.of(
            rig.newEdge(rig.trust(), misnamed.tcpPort(), misnamed.quicPort()),
            rig.newEdge(
                new ClientTls(elsewhere.resolve("ca.crt"), null, null),
                0,
                rig.engine.quicPort()))) {
      assertThatThrownBy(() -> rig.connect(port)).hasMessageContaining("TLS failed");
    }
  }

  private ClientTls write(CertifiedKey identity) throws Exception {
    return new ClientTls(
        rig.trust().ca(),
        Files.writeString(
            rig.directory.resolve("own.crt"),
            Pem.text("CERTIFICATE", identity.leaf().getEncoded())),
        Files.writeString(
            rig.directory.resolve("own.key"),
            Pem.text("PRIVATE KEY", identity.key().getEncoded())));
  }

  @Test
  void edgesCanBeRequiredToShowACertificate() throws Exception {
    Engine guarded = rig.newEngine(rig.tls(rig.trust().ca()), Limits.DEFAULT, List.of());
    guarded.apply(rig.engine.config());
    ClientTls known = write(rig.engine.tls().authority().issue(List.of("edge")));
    assertThat(rig.connect(rig.newEdge(known, 0, guarded.quicPort())).value("SELECT 1"))
        .isEqualTo("1");
    assertThatThrownBy(
            () -> rig.connect(rig.newEdge(rig.trust(), guarded.tcpPort(), guarded.quicPort())))
        .hasMessageContaining("certificate");
  }

  @Test
  void certificatesRenewAndReloadWithoutDroppingAClient() throws Exception {
    RawClient client = rig.connect(rig.port(Rig.Way.EDGE));
    assertThat(rig.engine.tls().refresh(Instant.now())).isFalse();
    assertThat(rig.engine.tls().refresh(Instant.now().plus(Duration.ofDays(61)))).isTrue();
    assertThat(
            client.value("SELECT 1")
                + rig.connect(rig.newEdge(rig.trust(), 0, rig.engine.quicPort())).value("SELECT 2"))
        .isEqualTo("12");
    ClientTls files = write(rig.engine.tls().certificate());
    ServerTls own =
        new ServerTls(
            new ServerTls.Source(
                rig.directory, List.of(), files.certificate(), files.key(), null, null));
    own.certificate();
    CertifiedKey next = rig.engine.tls().authority().issue(List.of("next"));
    Files.writeString(files.certificate(), Pem.text("CERTIFICATE", next.leaf().getEncoded()));
    assertThat(own.refresh(Instant.now())).as("the key does not match yet").isFalse();
    write(next);
    own.refresh(Instant.now());
    assertThat(own.certificate().leaf()).isEqualTo(next.leaf());
    assertThat(Files.getPosixFilePermissions(rig.directory.resolve("ca.key")))
        .isEqualTo(PosixFilePermissions.fromString("rw-------"));
  }

  @Test
  void underAFloodAPeerMustEchoAToken() {
    Engine flooded =
        rig.newEngine(
            rig.tls(null), new Limits(Duration.ofSeconds(5), 10, 10, 10, 10, 0), List.of());
    flooded.apply(rig.engine.config());
    UdpRelay relay = rig.own(new UdpRelay(flooded.quicPort()));
    assertThat(rig.connect(rig.newEdge(rig.trust(), 0, relay.port())).value("SELECT 1"))
        .isEqualTo("1");
    // In an Initial packet, the token's length follows the two connection ids.
    assertThat(List.copyOf(relay.sentUp))
        .anyMatch(
            packet ->
                (packet[0] & 0xf0) == 0xc0 && packet[7 + packet[5] + packet[6 + packet[5]]] != 0);
    RetryTokens tokens = new RetryTokens(() -> true);
    ByteBuf token = Unpooled.buffer();
    tokens.writeToken(
        token, Unpooled.wrappedBuffer(new byte[8]), new InetSocketAddress("127.0.0.1", 1));
    assertThat(tokens.validateToken(token, new InetSocketAddress("127.0.0.1", 1))).isPositive();
    assertThat(tokens.validateToken(token, new InetSocketAddress("127.0.0.2", 1))).isNegative();
  }
}
