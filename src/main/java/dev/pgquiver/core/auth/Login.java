package dev.pgquiver.core.auth;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.auth.ScramVerifier.Keys;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.security.MessageDigest;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The proving side of one login: answers a server's authentication requests. */
public final class Login {
  private static final Pattern CHALLENGE =
      Pattern.compile("r=([^,]+),s=([^,]+),i=([1-9]\\d{0,8})(,.*)?");
  private static final CompletableFuture<byte[]> NOTHING =
      CompletableFuture.completedFuture(new byte[0]);

  private final Credential credential;
  private final Executor workers;
  private final String nonce = Crypto.token(18);
  private boolean serverOwesSignature;
  private volatile byte @Nullable [] expectedSignature;
  private boolean accepted;
  private boolean mayBind;
  private boolean mustBind;
  private boolean bound;
  private Supplier<byte @Nullable []> certificateHash = () -> null;

  /** The start of the first SCRAM message, and the data that binds it to a channel. */
  private byte[] binding = {};

  public Login(Credential credential, Executor workers) {
    this.credential = credential;
    this.workers = workers;
  }

  /** Has SCRAM tie the login to the server's certificate, so that nobody can stand in between. */
  public Login withChannelBinding(boolean wanted, boolean required) {
    mayBind = wanted;
    mustBind = required;
    return this;
  }

  /** The connection has TLS. The hash is null if its certificate defines none. */
  public void noteEncrypted(Supplier<byte @Nullable []> hash) {
    certificateHash = hash;
  }

  public boolean isAccepted() {
    return accepted;
  }

  /** Takes the body of an Authentication message, and gives that of the reply, empty if none. */
  public CompletableFuture<byte[]> answer(ByteBuf request) {
    int kind = Wire.readInt(request);
    if (request.readableBytes() > ScramServer.MAX_MESSAGE) {
      throw PgException.protocol(
          "the server's authentication message is over " + ScramServer.MAX_MESSAGE + " bytes");
    }
    boolean asksForPassword =
        kind == ServerMessages.AUTH_CLEARTEXT || kind == ServerMessages.AUTH_MD5;
    if (binding.length > 0 && (asksForPassword || kind == ServerMessages.AUTH_SASL)) {
      throw PgException.protocol("the server has left its SCRAM exchange for another");
    }
    if (mustBind && !bound && kind != ServerMessages.AUTH_SASL) {
      throw unbound();
    }
    switch (kind) {
      case ServerMessages.AUTH_OK -> {
        if (serverOwesSignature) {
          throw PgException.protocol("the server did not prove that it knows the password");
        }
        accepted = true;
        return NOTHING;
      }
      case ServerMessages.AUTH_CLEARTEXT -> {
        return CompletableFuture.completedFuture(
            (credential.plain("a clear-text") + "\0").getBytes(UTF_8));
      }
      case ServerMessages.AUTH_MD5 -> {
        return CompletableFuture.completedFuture(
            credential.md5Response(Wire.readBytes(request, 4)));
      }
      case ServerMessages.AUTH_SASL -> {
        serverOwesSignature = true;
        return CompletableFuture.completedFuture(begin(request.toString(US_ASCII)));
      }
      case ServerMessages.AUTH_SASL_CONTINUE -> {
        return prove(request.toString(ISO_8859_1));
      }
      case ServerMessages.AUTH_SASL_FINAL -> {
        if (!MessageDigest.isEqual(expectedSignature, ByteBufUtil.getBytes(request))) {
          throw PgException.protocol("the server's SCRAM signature is wrong");
        }
        serverOwesSignature = false;
        return NOTHING;
      }
      default ->
          throw new PgException(
              PgError.NOT_AUTHORIZED,
              "the server asks for authentication method "
                  + kind
                  + "; allow scram-sha-256 or md5 in its pg_hba.conf");
    }
  }

  private byte[] begin(String offered) {
    byte[] hash = mayBind ? certificateHash.get() : null;
    bound = hash != null && offered.contains(ScramServer.WITH_BINDING + "\0");
    if (mustBind && !bound) {
      throw unbound();
    }
    // With "y", a server that did offer it finds out that its offer was tampered with.
    String header = bound ? "p=tls-server-end-point,," : hash != null ? "y,," : "n,,";
    binding = Crypto.concat(header.getBytes(US_ASCII), hash != null && bound ? hash : new byte[0]);
    ByteBuf first = Unpooled.buffer();
    Wire.writeText(first, bound ? ScramServer.WITH_BINDING : ScramServer.MECHANISM);
    Wire.writeBlob(first, (header + "n=,r=" + nonce).getBytes(US_ASCII));
    return ByteBufUtil.getBytes(first);
  }

  private static PgException unbound() {
    return new PgException(
        PgError.NOT_AUTHORIZED,
        "the server does not bind the login to its certificate, which channelBinding requires; use"
            + " TLS and scram-sha-256 there, or lower channelBinding");
  }

  private CompletableFuture<byte[]> prove(String challenge) {
    Matcher parts = CHALLENGE.matcher(challenge);
    if (!parts.matches() || !parts.group(1).startsWith(nonce)) {
      throw PgException.protocol("the server's SCRAM challenge is malformed");
    }
    int iterations = Integer.parseInt(parts.group(3));
    if (iterations > ScramVerifier.MAX_ITERATIONS) {
      throw new PgException(
          PgError.NOT_AUTHORIZED,
          "the server asks for "
              + iterations
              + " SCRAM iterations, over the limit of "
              + ScramVerifier.MAX_ITERATIONS
              + "; lower scram_iterations and set the password again");
    }
    String signed = "c=" + Crypto.base64(binding) + ",r=" + parts.group(1);
    byte[] authMessage = ("n=,r=" + nonce + "," + challenge + "," + signed).getBytes(ISO_8859_1);
    return credential
        .keys(Crypto.unbase64(parts.group(2)), iterations, workers)
        .thenApply(
            (Keys keys) -> {
              expectedSignature = keys.verifier().signature(authMessage);
              byte[] proof =
                  Crypto.xor(
                      keys.clientKey(), Crypto.hmac(keys.verifier().storedKey(), authMessage));
              return (signed + ",p=" + Crypto.base64(proof)).getBytes(ISO_8859_1);
            });
  }
}
