package dev.pgquiver.core.auth;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.support.Attempt;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class AuthTest {
  @Test
  void theExampleOfRfc7677Verifies() {
    ScramVerifier verifier =
        ScramVerifier.derive("pencil", Crypto.unbase64("W22ZaJ0SNY7soEsUEjb6gQ=="), 4096)
            .verifier();
    String nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    byte[] signed =
        ("n=user,r=rOprNGfwEbeRWgbNEkqO,r="
                + nonce
                + ",s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096,c=biws,r="
                + nonce)
            .getBytes(US_ASCII);
    assertThat(
            verifier.recoverClientKey(
                signed, Crypto.unbase64("dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")))
        .isNotNull();
    assertThat(verifier.signature(signed))
        .asString()
        .isEqualTo("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
  }

  private static String clientKey(String password) {
    return Crypto.base64(
        ScramVerifier.derive(password, "salt".getBytes(US_ASCII), 4096).clientKey());
  }

  /** The expected keys are from Python's hashlib, given each password's UTF-8 after SASLprep. */
  @Test
  void emptyLongAndNonAsciiPasswordsGiveTheStandardKeys() {
    assertThat(clientKey("")).isEqualTo("/eiOom8hiITqyP/hXhiXrXVZYuTc2V0rbAY6OTNWt0c=");
    assertThat(clientKey("pässwörd€")).isEqualTo("yG2yX0HzwmmwMXrebVzuLnyXdgk05zG3KdMoQn+kR/g=");
    assertThat(clientKey("I\u00adX")).isEqualTo("BmtdQL59G0hfkxjgrzAKRqTcp8eItstePOQpWFmVqFw=");
    assertThat(clientKey("\u0007\ud83d\udd11"))
        .isEqualTo("SPrE8enI8T3+MnfKEBy1c8YeGJ/4QzoHPbjqfVn4Yt8=");
    assertThat(clientKey("x".repeat(100)))
        .isEqualTo("UhSy+5MuwAT2oTSufjaiDwQr0ajAF12m7qudCBnu9k8=");
  }

  @Test
  void aSaltOrCountThatPbkdf2CannotTakeIsAProtocolError() {
    assertThat(Attempt.refusal(() -> ScramVerifier.derive("p", new byte[0], 1))).isEqualTo("08P01");
    assertThat(Attempt.refusal(() -> ScramVerifier.derive("p", new byte[1], 0))).isEqualTo("08P01");
  }

  private static ByteBuf request(int kind, String data) {
    return Unpooled.buffer().writeInt(kind).writeBytes(data.getBytes(US_ASCII));
  }

  @Test
  void aServerCanNeitherSkipItsProofNorAskForEndlessWork() {
    Login login = new Login(new Credential("u", "p", new byte[0]), Runnable::run);
    String first =
        new String(
            login.answer(request(ServerMessages.AUTH_SASL, "SCRAM-SHA-256\0\0")).join(), US_ASCII);
    assertThatThrownBy(() -> login.answer(request(ServerMessages.AUTH_OK, "")))
        .hasMessageContaining("did not prove");
    assertThatThrownBy(
            () ->
                login.answer(
                    request(
                        ServerMessages.AUTH_SASL_CONTINUE,
                        first.substring(first.indexOf("r=")) + "x,s=AAAA,i=999999999")))
        .hasMessageContaining("iterations");
  }

  @Test
  void theBrakeSlowsOneSourceAndNeverLocksIt() {
    LoginThrottle throttle = new LoginThrottle();
    assertThat(LongStream.generate(() -> throttle.delay("a", false)).limit(100).toArray())
        .startsWith(0, 0, 0, 0, 0, 100)
        .endsWith(2_000);
    assertThat(
            List.of(
                throttle.delay("b", true), throttle.delay("a", true), throttle.delay("a", true)))
        .containsExactly(0L, 2_000L, 0L);
  }

  @Test
  void aServerCannotLeaveABoundExchangeToAskForThePassword() {
    Login login =
        new Login(new Credential("u", "p", new byte[0]), Runnable::run)
            .withChannelBinding(true, true);
    login.noteEncrypted(() -> new byte[32]);
    login.answer(
        Unpooled.buffer()
            .writeInt(ServerMessages.AUTH_SASL)
            .writeBytes("SCRAM-SHA-256-PLUS\0\0".getBytes(UTF_8)));
    assertThat(
            Stream.of(
                    ServerMessages.AUTH_CLEARTEXT, ServerMessages.AUTH_MD5, ServerMessages.AUTH_OK)
                .map(
                    kind ->
                        Attempt.refusal(
                            () -> login.answer(Unpooled.buffer().writeInt(kind).writeInt(0)))))
        .containsOnly("08P01");
  }
}
