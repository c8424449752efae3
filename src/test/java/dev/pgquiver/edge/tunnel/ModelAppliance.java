package dev.pgquiver.edge.tunnel;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.auth.Grant;
import dev.pgquiver.core.auth.ScramServer;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.support.Messages;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.List;
import java.util.Map;

/** An appliance's end of one stream. It answers each Query with its text as the command tag. */
final class ModelAppliance {
  static final String PASSWORD = "secret";
  private static final ScramVerifier VERIFIER =
      ScramVerifier.derive(PASSWORD, new byte[16], 1).verifier();

  final MemoryPipe up = new MemoryPipe();
  final MemoryPipe down = new MemoryPipe();
  final CancelKey key = CancelKey.random();
  boolean pinned;
  Opening.ProvenLogin proof;
  private final List<String> ran;
  private final boolean earlyBegin;
  private ScramServer exchange;
  private boolean greeted;
  private boolean restored;
  private boolean handedBack;
  private char status = ServerMessages.IDLE;

  /** {@code ran} gets the session's statements, on whichever stream they run. */
  ModelAppliance(List<String> ran, boolean earlyBegin) {
    this.ran = ran;
    this.earlyBegin = earlyBegin;
    this.restored = ran.isEmpty();
  }

  static char statusAfter(String statement, char before) {
    return statement.equals("BEGIN")
        ? ServerMessages.IN_TRANSACTION
        : statement.equals("COMMIT") ? ServerMessages.IDLE : before;
  }

  void serve() {
    while (exchange == null && !greeted) {
      Opening opening = Opening.read(up.arrived.bytes());
      if (opening == null) {
        return;
      } else if (opening instanceof Opening.ProvenLogin proven) {
        proof = proven;
      } else if (proof != null) {
        greet(proof.authMessage(), proof.proof());
      } else {
        exchange = new ScramServer(VERIFIER, null, "");
        exchange.offer(down.buffer());
      }
    }
    while (up.hasMessage()) {
      assertThat(handedBack).as("a message follows a Move").isFalse();
      accept(up.arrived.type(), up.arrived.take());
    }
  }

  private void accept(char type, ByteBuf body) {
    switch (type) {
      case 'p' -> {
        ScramServer.Transcript transcript = exchange.accept(body, down::buffer);
        if (transcript != null) {
          greet(transcript.authMessage(), transcript.proof());
        }
      }
      case 'Q' -> {
        ServerMessages.commandComplete(down.buffer(), run(body));
        ServerMessages.ready(down.buffer(), status);
      }
      case EdgeProtocol.ANSWERED_BEGIN -> {
        assertThat(status).isEqualTo(ServerMessages.IDLE);
        assertThat(run(body.skipBytes(Wire.HEADER))).isEqualTo("BEGIN");
      }
      case EdgeProtocol.MOVE -> {
        assertThat(status).isEqualTo(ServerMessages.IDLE);
        handedBack = !pinned;
        Wire.message(down.buffer(), EdgeProtocol.STATE, pinned ? new byte[0] : state());
      }
      case EdgeProtocol.RESTORE -> {
        assertThat(ByteBufUtil.getBytes(body)).isEqualTo(state());
        restored = true;
      }
      default -> throw new AssertionError("unexpected message " + type);
    }
  }

  private byte[] state() {
    return Messages.of(out -> out.writeInt(ran.size()));
  }

  private String run(ByteBuf query) {
    assertThat(restored).as("the session's state came first").isTrue();
    String statement = Wire.readText(query);
    ran.add(statement);
    status = statusAfter(statement, status);
    return statement;
  }

  private void greet(byte[] authMessage, byte[] clientProof) {
    assertThat(VERIFIER.recoverClientKey(authMessage, clientProof)).isNotNull();
    greeted = true;
    ServerMessages.authentication(
        down.buffer(), ServerMessages.AUTH_SASL_FINAL, VERIFIER.signature(authMessage));
    new Grant(VERIFIER, new byte[32], 60_000).write(down.buffer());
    if (earlyBegin) {
      sendOptions(true);
    }
    ServerMessages.greeting(down.buffer(), Map.of("TimeZone", "UTC"), key);
  }

  void sendOptions(boolean allowsBegin) {
    tell(EdgeProtocol.OPTIONS, new byte[] {(byte) (allowsBegin ? 1 : 0)});
  }

  void askToMove() {
    tell(EdgeProtocol.PLEASE_MOVE, new byte[0]);
  }

  void notifyIfIdle() {
    if (status == ServerMessages.IDLE) {
      tell('A', Messages.of(out -> Wire.writeText(out.writeInt(1), "news\0payload")));
    }
  }

  private void tell(char type, byte[] body) {
    if (greeted && !handedBack) {
      Wire.message(down.buffer(), type, body);
    }
  }
}
