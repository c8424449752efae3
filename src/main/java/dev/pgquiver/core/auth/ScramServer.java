package dev.pgquiver.core.auth;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The checking side of one SCRAM exchange (RFC 5802), up to the client's proof. */
public final class ScramServer {
  public static final int MAX_MESSAGE = 2048;
  static final String MECHANISM = "SCRAM-SHA-256";
  static final String WITH_BINDING = MECHANISM + "-PLUS";

  /** What the client signed, and its signature. */
  public record Transcript(byte[] authMessage, byte[] proof) {
    /** Whether an edge made the server's part of the nonce. A client's part cannot pass for it. */
    public boolean isFromEdge() {
      String text = new String(authMessage, ISO_8859_1);
      int mark = text.length() - NONCE_LENGTH - EdgeProtocol.NONCE_MARK.length();
      return text.startsWith(EdgeProtocol.NONCE_MARK, mark) && text.lastIndexOf(',') < mark;
    }
  }

  private static final int NONCE_LENGTH = 24;

  private final ScramVerifier verifier;
  private final byte @Nullable [] certificateHash;
  private String nonce;
  private @Nullable String soFar;
  private String binding = "";

  /** With the hash of the TLS certificate, channel binding is offered. */
  public ScramServer(ScramVerifier verifier, byte @Nullable [] certificateHash, String nonceMark) {
    this.verifier = verifier;
    this.certificateHash = certificateHash;
    this.nonce = newNonce(nonceMark);
  }

  static String newNonce(String mark) {
    return mark + Crypto.token(NONCE_LENGTH / 4 * 3);
  }

  /**
   * The transcript of an exchange that was only watched: two messages up, one down between them.
   */
  public static @Nullable Transcript watched(List<byte[]> bodies) {
    if (bodies.size() != 3) {
      return null;
    }
    List<String> texts = bodies.stream().map(body -> new String(body, ISO_8859_1)).toList();
    String[] last = texts.get(2).split(",p=", 2);
    int bare = texts.get(0).indexOf(",,n=");
    if (bare < 0 || last.length < 2) {
      return null;
    }
    return new Transcript(
        (texts.get(0).substring(bare + 2) + "," + texts.get(1) + "," + last[0])
            .getBytes(ISO_8859_1),
        Crypto.unbase64(last[1]));
  }

  public void offer(ByteBuf out) {
    ServerMessages.authentication(
        out,
        ServerMessages.AUTH_SASL,
        ((certificateHash == null ? "" : WITH_BINDING + "\0") + MECHANISM + "\0\0")
            .getBytes(US_ASCII));
  }

  /** Takes the body of a client's password message. Returns null until the proof has come. */
  public @Nullable Transcript accept(ByteBuf body, Supplier<ByteBuf> out) {
    if (soFar != null) {
      return finish(soFar, body.toString(ISO_8859_1));
    }
    String mechanism = Wire.readText(body);
    String[] fields = new String(Wire.readBlob(body), ISO_8859_1).split(",", 3);
    String[] bare = fields[fields.length - 1].split(",", 3);
    if (fields.length < 3
        || !fields[1].isEmpty()
        || bare.length < 2
        || !bare[0].startsWith("n=")
        || !bare[1].startsWith("r=")) {
      throw PgException.protocol("malformed SCRAM message");
    }
    byte[] header = (fields[0] + ",,").getBytes(ISO_8859_1);
    if (certificateHash != null
        && mechanism.equals(WITH_BINDING)
        && fields[0].equals("p=tls-server-end-point")) {
      binding = Crypto.base64(Crypto.concat(header, certificateHash));
    } else if (mechanism.equals(MECHANISM)
        && (fields[0].equals("n") || (fields[0].equals("y") && certificateHash == null))) {
      binding = Crypto.base64(header);
    } else {
      throw PgException.protocol(
          "SCRAM mechanism or channel binding negotiation failed; use one of the offered"
              + " mechanisms");
    }
    nonce = bare[1].substring(2) + nonce;
    String challenge =
        "r=" + nonce + ",s=" + Crypto.base64(verifier.salt()) + ",i=" + verifier.iterations();
    soFar = fields[2] + "," + challenge;
    ServerMessages.authentication(
        out.get(), ServerMessages.AUTH_SASL_CONTINUE, challenge.getBytes(ISO_8859_1));
    return null;
  }

  private Transcript finish(String earlier, String message) {
    String signed = "c=" + binding + ",r=" + nonce;
    if (!message.startsWith(signed + ",p=")) {
      throw PgException.protocol("the SCRAM nonce or channel binding does not match");
    }
    return new Transcript(
        (earlier + "," + signed).getBytes(ISO_8859_1),
        Crypto.unbase64(message.substring(signed.length() + 3)));
  }
}
