package dev.pgquiver.transport.tls;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.transport.SetupException;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.cert.X509Certificate;
import java.security.spec.ECGenParameterSpec;
import java.time.Duration;
import java.time.Instant;
import java.util.Date;
import java.util.HexFormat;
import java.util.List;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x509.BasicConstraints;
import org.bouncycastle.asn1.x509.ExtendedKeyUsage;
import org.bouncycastle.asn1.x509.Extension;
import org.bouncycastle.asn1.x509.GeneralName;
import org.bouncycastle.asn1.x509.GeneralNames;
import org.bouncycastle.asn1.x509.KeyPurposeId;
import org.bouncycastle.asn1.x509.KeyUsage;
import org.bouncycastle.cert.X509v3CertificateBuilder;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.cert.jcajce.JcaX509ExtensionUtils;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.operator.OperatorCreationException;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;

/** The appliance's own CA, which signs its certificate. Appliances may share one. */
public final class Authority {
  private static final Duration CA_LIFETIME = Duration.ofDays(20 * 365);
  static final Duration LIFETIME = Duration.ofDays(90);

  private final CertifiedKey ca;

  private Authority(CertifiedKey ca) {
    this.ca = ca;
  }

  /** Reads {@code ca.crt} and {@code ca.key} in a directory, or makes them. */
  public static Authority in(Path directory) {
    Path certificate = directory.resolve("ca.crt");
    Path key = directory.resolve("ca.key");
    try {
      // The certificate is written last, so without it nobody can have trusted the key.
      if (!Files.exists(certificate)) {
        CertifiedKey made = newCa();
        PrivateFiles.write(
            key, Pem.text("PRIVATE KEY", made.key().getEncoded()).getBytes(US_ASCII));
        PrivateFiles.write(
            certificate, Pem.text("CERTIFICATE", made.leaf().getEncoded()).getBytes(US_ASCII));
        PrivateFiles.permit(certificate, "rw-r--r--");
      }
    } catch (IOException | GeneralSecurityException | OperatorCreationException failure) {
      throw new SetupException(
          "cannot write the CA to "
              + directory
              + " ("
              + failure.getMessage()
              + "); check its permissions and free space",
          failure);
    }
    return new Authority(CertifiedKey.read(certificate, key));
  }

  /** One that lasts as long as the process, and that nobody can have been told to trust. */
  static Authority temporary() {
    try {
      return new Authority(newCa());
    } catch (IOException | GeneralSecurityException | OperatorCreationException failure) {
      throw new SetupException("cannot make a CA (" + failure.getMessage() + ")", failure);
    }
  }

  private static CertifiedKey newCa()
      throws IOException, GeneralSecurityException, OperatorCreationException {
    KeyPair pair = newKeys();
    X500Name name = new X500Name("CN=pgquiver CA " + HexFormat.of().formatHex(Crypto.random(4)));
    X509v3CertificateBuilder draft =
        draft(name, name, pair, CA_LIFETIME)
            .addExtension(Extension.basicConstraints, true, new BasicConstraints(0))
            .addExtension(
                Extension.keyUsage, true, new KeyUsage(KeyUsage.keyCertSign | KeyUsage.cRLSign));
    return new CertifiedKey(
        pair.getPrivate(), List.of(sign(draft, new CertifiedKey(pair.getPrivate(), List.of()))));
  }

  public X509Certificate certificate() {
    return ca.leaf();
  }

  /** A secret that all appliances with this CA share. */
  public byte[] secret(String purpose) {
    return Crypto.hmac(ca.key().getEncoded(), purpose);
  }

  /** A new key with a certificate for these names and addresses. */
  public CertifiedKey issue(List<String> hostnames) {
    GeneralName[] names =
        hostnames.stream()
            .map(
                host ->
                    new GeneralName(
                        NetUtil.createByteArrayFromIpAddressString(host) == null
                            ? GeneralName.dNSName
                            : GeneralName.iPAddress,
                        host))
            .toArray(GeneralName[]::new);
    try {
      KeyPair pair = newKeys();
      X509v3CertificateBuilder draft =
          draft(
                  X500Name.getInstance(ca.leaf().getSubjectX500Principal().getEncoded()),
                  new X500Name("CN=pgquiver"),
                  pair,
                  LIFETIME)
              .addExtension(Extension.subjectAlternativeName, false, new GeneralNames(names))
              .addExtension(
                  Extension.authorityKeyIdentifier,
                  false,
                  new JcaX509ExtensionUtils()
                      .createAuthorityKeyIdentifier(ca.leaf().getPublicKey()))
              .addExtension(
                  Extension.extendedKeyUsage,
                  false,
                  new ExtendedKeyUsage(
                      new KeyPurposeId[] {
                        KeyPurposeId.id_kp_serverAuth, KeyPurposeId.id_kp_clientAuth
                      }));
      return new CertifiedKey(pair.getPrivate(), List.of(sign(draft, ca)));
    } catch (IOException | GeneralSecurityException | OperatorCreationException failure) {
      throw new SetupException(
          "cannot make a certificate for " + hostnames + " (" + failure.getMessage() + ")",
          failure);
    }
  }

  private static KeyPair newKeys() throws GeneralSecurityException {
    KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
    generator.initialize(new ECGenParameterSpec("secp256r1"));
    return generator.generateKeyPair();
  }

  private static X509v3CertificateBuilder draft(
      X500Name issuer, X500Name subject, KeyPair pair, Duration lifetime)
      throws IOException, GeneralSecurityException {
    Instant now = Instant.now();
    // A day back, for peers whose clocks are behind.
    return new JcaX509v3CertificateBuilder(
            issuer,
            new BigInteger(1, Crypto.random(16)),
            Date.from(now.minus(Duration.ofDays(1))),
            Date.from(now.plus(lifetime)),
            subject,
            pair.getPublic())
        .addExtension(
            Extension.subjectKeyIdentifier,
            false,
            new JcaX509ExtensionUtils().createSubjectKeyIdentifier(pair.getPublic()));
  }

  private static X509Certificate sign(X509v3CertificateBuilder draft, CertifiedKey signer)
      throws GeneralSecurityException, OperatorCreationException {
    return new JcaX509CertificateConverter()
        .getCertificate(
            draft.build(
                new JcaContentSignerBuilder(signer.signatureAlgorithm()).build(signer.key())));
  }
}
