package dev.pgquiver.appliance.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Faults;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Function;
import java.util.function.Supplier;

/** Answers the calls of other appliances, on threads of its own. */
final class CallServer {
  private record Handler<Q, A>(Call<Q, A> call, Function<Q, A> answerer) {
    byte[] answer(byte[] question) {
      return CallCodec.write(answerer.apply(CallCodec.read(question, call.question())));
    }
  }

  private final Map<String, Handler<?, ?>> handlers = new ConcurrentHashMap<>();
  private final Executor workers;
  private final Supplier<String> ownName;

  /** A call for another name than {@code ownName} has reached an address that changed hands. */
  CallServer(Executor workers, Supplier<String> ownName) {
    this.workers = workers;
    this.ownName = ownName;
  }

  <Q, A> void serve(Call<Q, A> call, Function<Q, A> answerer) {
    handlers.put(call.name(), new Handler<>(call, answerer));
  }

  /** Answers this appliance's own question, on the caller's thread. */
  @SuppressWarnings("unchecked") // A name belongs to one call.
  <Q, A> A answerHere(Call<Q, A> call, Q question) {
    return ((Handler<Q, A>) requireNonNull(handlers.get(call.name()))).answerer.apply(question);
  }

  /** Starts on each whole question in the inbox. Call it on the connection's loop. */
  void read(Duplex peer, Inbox in) {
    while (in.next() && in.isWhole(CallCodec.MAX_MESSAGE)) {
      ByteBuf body = in.take();
      int id = Wire.readInt(body);
      String callee = Wire.readText(body);
      String name = Wire.readText(body);
      byte[] question = ByteBufUtil.getBytes(body);
      try {
        workers.execute(() -> send(peer, answer(id, callee, name, question)));
      } catch (RejectedExecutionException busy) {
        send(peer, failure(id, "it has too many calls to answer"));
      }
    }
  }

  private ByteBuf answer(int id, String callee, String name, byte[] question) {
    Handler<?, ?> handler = handlers.get(name);
    if (!callee.equals(ownName.get())) {
      return failure(id, "another appliance, or one with another store, has that address");
    }
    if (handler == null) {
      return failure(id, "it is still starting, or of an older release");
    }
    try {
      return message(CallCodec.ANSWER, id, handler.answer(question));
    } catch (Refusal refusal) {
      CallCodec.Refused why =
          new CallCodec.Refused(refusal.kind(), String.valueOf(refusal.getMessage()));
      return message(CallCodec.REFUSAL, id, CallCodec.write(why));
    } catch (RuntimeException bug) {
      Faults.log(bug);
      return failure(id, "it has failed with " + bug.getClass().getSimpleName());
    }
  }

  private static ByteBuf failure(int id, String reason) {
    return message(CallCodec.FAILURE, id, reason.getBytes(UTF_8));
  }

  private static ByteBuf message(char type, int id, byte[] rest) {
    ByteBuf message = Unpooled.buffer(Wire.HEADER + Integer.BYTES + rest.length);
    int start = Wire.begin(message, type);
    Wire.end(message.writeInt(id).writeBytes(rest), start);
    return message;
  }

  private static void send(Duplex peer, ByteBuf message) {
    if (!peer.eventLoop().isShuttingDown()) {
      peer.eventLoop()
          .execute(
              () -> {
                peer.write(message);
                peer.flush();
              });
    }
  }
}
