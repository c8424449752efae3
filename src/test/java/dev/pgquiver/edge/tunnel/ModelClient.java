package dev.pgquiver.edge.tunnel;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.Login;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A client that logs in with SCRAM, and checks each reply against the statement that it is for. */
final class ModelClient {
  private static final Credential CREDENTIAL =
      new Credential("app", ModelAppliance.PASSWORD, new byte[0]);

  final MemoryPipe up = new MemoryPipe();
  final MemoryPipe down = new MemoryPipe();
  final List<String> sent = new ArrayList<>();
  int answered;
  char status = ServerMessages.IDLE;
  boolean loggedIn;
  String error;
  private final Login login = new Login(CREDENTIAL, Runnable::run);

  ModelClient() {
    new Opening.Startup(0, Map.of("user", "app")).write(up.buffer());
  }

  void send(String statement) {
    sent.add(statement);
    ClientMessages.query(up.buffer(), statement);
  }

  void read() {
    while (down.hasMessage()) {
      assertThat(error).as("an error before the last message").isNull();
      accept(down.arrived.type(), down.arrived.take());
    }
  }

  private void accept(char type, ByteBuf body) {
    switch (type) {
      case 'R' -> {
        byte[] answer = login.answer(body).join();
        if (answer.length > 0) {
          Wire.message(up.buffer(), 'p', answer);
        }
      }
      case 'S', 'K' -> assertThat(loggedIn).as("a second greeting").isFalse();
      case 'C' -> assertThat(Wire.readText(body)).isEqualTo(sent.get(answered));
      case 'Z' -> {
        if (loggedIn) {
          status = ModelAppliance.statusAfter(sent.get(answered++), status);
        }
        loggedIn = true;
        assertThat((char) body.readByte()).isEqualTo(status);
      }
      case 'A' -> assertThat(body.toString(UTF_8)).endsWith("news\0payload\0");
      case 'E' -> error = PgError.read(body).code();
      default -> throw new AssertionError("unexpected message " + type);
    }
    // Those that were held come just before the ReadyForQuery that ends the transaction.
    if (type == 'A' && status != ServerMessages.IDLE) {
      assertThat(sent.get(answered)).as("what a notification interrupts").isEqualTo("COMMIT");
    }
  }
}
