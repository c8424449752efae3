package dev.pgquiver.admin.configuration;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.Passwords;
import java.util.HexFormat;

/** Tells whether two appliances, or an appliance and a file, have the same configuration. */
public final class ConfigHash {
  private ConfigHash() {}

  /** It leaves passwords out, since anyone who saw it could try guesses against it. */
  public static String of(Config config) {
    return HexFormat.of()
        .formatHex(
            Crypto.sha256(Documents.tree(Passwords.hidden(config)).toString().getBytes(UTF_8)),
            0,
            8);
  }
}
