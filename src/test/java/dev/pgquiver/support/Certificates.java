package dev.pgquiver.support;

import dev.pgquiver.transport.tls.Authority;
import dev.pgquiver.transport.tls.CertifiedKey;
import dev.pgquiver.transport.tls.Pem;
import dev.pgquiver.transport.tls.PrivateFiles;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.time.Instant;
import java.util.Date;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;

/** An authority in a directory, and certificates that it signs for users. */
public final class Certificates {
  public final Path ca;
  private final Path directory;
  private final CertifiedKey signer;

  public Certificates(Path directory) {
    Authority.in(directory);
    this.directory = directory;
    this.ca = directory.resolve("ca.crt");
    this.signer = CertifiedKey.read(ca, directory.resolve("ca.key"));
  }

  /**
   * Writes {@code name.crt}, {@code name.key} and, for pgjdbc, {@code name.pk8}. Returns their path
   * without an ending.
   */
  public String issue(String name) throws Exception {
    KeyPair keys = KeyPairGenerator.getInstance("RSA").generateKeyPair();
    Instant now = Instant.now();
    byte[] certificate =
        new JcaX509v3CertificateBuilder(
                signer.leaf(),
                BigInteger.valueOf(now.toEpochMilli()),
                Date.from(now.minusSeconds(60)),
                Date.from(now.plusSeconds(3_600)),
                new X500Name("CN=" + name),
                keys.getPublic())
            .build(new JcaContentSignerBuilder("SHA256withECDSA").build(signer.key()))
            .getEncoded();
    Files.writeString(directory.resolve(name + ".crt"), Pem.text("CERTIFICATE", certificate));
    Files.writeString(
        directory.resolve(name + ".key"), Pem.text("PRIVATE KEY", keys.getPrivate().getEncoded()));
    PrivateFiles.write(directory.resolve(name + ".pk8"), keys.getPrivate().getEncoded());
    return directory.resolve(name).toString();
  }
}
