package dev.pgquiver.appliance.usage;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.sql.StatementKey;
import java.util.HexFormat;
import java.util.regex.Pattern;

/** Stands in for statements' keys where a pool shows no queries. All appliances give the same. */
public final class HiddenKeys {
  private static final String START = "(statement ";
  private static final Pattern HIDDEN = Pattern.compile("\\(statement [0-9a-f]{8}\\)");

  private final byte[] secret;

  public HiddenKeys(byte[] secret) {
    this.secret = secret;
  }

  public static boolean isHidden(String key) {
    return key.startsWith(START) && HIDDEN.matcher(key).matches();
  }

  public String hide(String key) {
    if (isHidden(key) || key.equals(UsageKey.OTHERS)) {
      return key;
    }
    byte[] digest = Crypto.hmac(secret, "statement " + StatementKey.canonical(key));
    return START + HexFormat.of().formatHex(digest, 0, 4) + ")";
  }
}
