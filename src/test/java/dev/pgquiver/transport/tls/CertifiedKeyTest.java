package dev.pgquiver.transport.tls;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.support.Certificates;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPairGenerator;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CertifiedKeyTest {
  @TempDir Path directory;

  @Test
  void oneFileMayHoldBothHoweverItWasSaved() throws Exception {
    String files = new Certificates(directory).issue("edge");
    Path certificate = Path.of(files + ".crt");
    Path key = Path.of(files + ".key");
    String first = Files.readString(certificate);
    String second = Files.readString(key);

    for (String text :
        List.of(
            first + second,
            second + first,
            first.strip() + second.strip(),
            "\uFEFF" + first + second,
            "\uFEFF" + (second + first).replace("\n", "\r\n"),
            "Bag Attributes\n" + first + "Key Attributes: <No Attributes>\n" + second + "\n\n")) {
      Path both = Files.writeString(directory.resolve("both.pem"), text);
      assertThat(CertifiedKey.read(both, both)).isEqualTo(CertifiedKey.read(certificate, key));
    }
  }

  @Test
  void aCurveThatQuicCannotSignWithIsRefusedAtOnce() throws Exception {
    KeyPairGenerator keys = KeyPairGenerator.getInstance("EC");
    keys.initialize(521);
    CertifiedKey large = new CertifiedKey(keys.generateKeyPair().getPrivate(), List.of());

    assertThatThrownBy(() -> new ClientTls(null, Path.of("edge.crt"), Path.of("edge.key"), large))
        .hasMessageContainingAll("edge.key", "P-384");
  }
}
