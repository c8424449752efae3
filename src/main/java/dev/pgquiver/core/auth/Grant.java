package dev.pgquiver.core.auth;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.List;

/**
 * What the appliance gives an edge after a user has logged in through it.
 *
 * @param verifier lets the edge check that user's next proofs
 * @param sealKey lets it show that it was given this grant
 * @param lifetimeMs how long the edge may check proofs with it
 */
public record Grant(ScramVerifier verifier, byte[] sealKey, int lifetimeMs) {
  public static Grant read(ByteBuf body) {
    return new Grant(
        new ScramVerifier(
            Wire.readInt(body), Wire.readBlob(body), Wire.readBlob(body), Wire.readBlob(body)),
        Wire.readBlob(body),
        Wire.readInt(body));
  }

  public void write(ByteBuf out) {
    int start = Wire.begin(out, EdgeProtocol.GRANT);
    out.writeInt(verifier.iterations());
    for (byte[] field :
        List.of(verifier.salt(), verifier.storedKey(), verifier.serverKey(), sealKey)) {
      Wire.writeBlob(out, field);
    }
    Wire.end(out.writeInt(lifetimeMs), start);
  }

  /** A fresh proof for a client whose key the edge has, with which its session can move. */
  public ScramServer.Transcript prove(byte[] clientKey) {
    byte[] authMessage = ("r=" + ScramServer.newNonce(EdgeProtocol.NONCE_MARK)).getBytes(US_ASCII);
    return new ScramServer.Transcript(
        authMessage, Crypto.xor(clientKey, Crypto.hmac(verifier.storedKey(), authMessage)));
  }

  public byte[] seal(ScramServer.Transcript transcript) {
    return Crypto.hmac(sealKey, transcript.authMessage());
  }
}
