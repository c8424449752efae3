package dev.pgquiver.core.auth;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HexFormat;
import java.util.regex.Pattern;

/** PostgreSQL's older password exchange. */
public final class Md5 {
  private static final Pattern VERIFIER = Pattern.compile("md5[0-9a-f]{32}");

  private Md5() {}

  public static boolean isVerifier(String password) {
    return VERIFIER.matcher(password).matches();
  }

  public static String verifier(String user, String password) {
    return hash((password + user).getBytes(UTF_8));
  }

  /** The body of the password message that answers a salt. */
  public static byte[] response(String verifier, byte[] salt) {
    return (hash(Crypto.concat(verifier.substring(3).getBytes(US_ASCII), salt)) + "\0")
        .getBytes(US_ASCII);
  }

  private static String hash(byte[] data) {
    return "md5" + HexFormat.of().formatHex(Crypto.digest("MD5", data));
  }
}
