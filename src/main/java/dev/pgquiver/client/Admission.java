package dev.pgquiver.client;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.auth.Grant;
import dev.pgquiver.auth.ScramServer;
import dev.pgquiver.auth.ScramVerifier;
import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.Opening;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A client's login at the edge. The first of a user goes end to end. Later ones are checked here
 * with the appliance's grant, so that the startup and the first query cross the link together.
 */
final class Admission {
  private static final byte[] NO_TICKET = {};

  private final Tunnel tunnel;
  private final Memory memory;
  final Opening.Startup startup;
  private @Nullable Grant grant;
  private @Nullable ScramServer exchange;
  private @Nullable List<byte[]> watched;
  private ScramServer.@Nullable Transcript transcript;
  private byte @Nullable [] clientKey;
  private byte[] ticket = NO_TICKET;
  private long ticketSentAt;

  /** What the client was told before the appliance greeted, which may need correcting. */
  private @Nullable Map<String, String> assumed;

  private boolean clientIsIn;

  Admission(Tunnel tunnel, Opening.Startup startup) {
    this.tunnel = tunnel;
    this.memory = tunnel.connector.memory;
    this.startup = startup;
    this.grant = memory.grant(startup);
  }

  boolean isLocal() {
    return grant != null;
  }

  boolean clientIsIn() {
    return clientIsIn;
  }

  /** Only a client whose key the edge has seen can be logged in elsewhere. */
  boolean canMove() {
    return clientKey != null && grant != null;
  }

  /** A stream is at hand: for the first time, or for a login that has to be sent again. */
  void begin(Leg leg) {
    if (transcript != null || canMove()) {
      sendProof(leg);
    } else if (grant == null) {
      watched = new ArrayList<>();
      startup.write(leg.out.buffer());
    } else if (exchange == null) {
      exchange = new ScramServer(grant.verifier(), null, EdgeProtocol.NONCE_MARK);
      exchange.offer(tunnel.out.buffer());
    }
  }

  /** Takes the client's password message. Returns false if it must wait. */
  boolean answer(Inbox in, Leg leg) {
    if (in.type() != 'p') {
      if (exchange != null) {
        throw PgException.protocol("expected a password message");
      }
      return false;
    }
    if (!in.isWhole(ScramServer.MAX_MESSAGE)) {
      return false;
    }
    if (exchange == null) {
      if (watched == null || watched.size() > 3) {
        throw PgException.protocol("unexpected password message");
      }
      watched.add(ByteBufUtil.getBytes(in.body()));
      in.pass(leg.out);
      return true;
    }
    transcript = exchange.accept(in.take(), tunnel.out::buffer);
    if (transcript != null) {
      judge(transcript, leg);
    }
    return true;
  }

  /** A proof that fails here still goes to the appliance, whose password may be newer. */
  private void judge(ScramServer.Transcript given, Leg leg) {
    ScramVerifier verifier = requireNonNull(grant).verifier();
    exchange = null;
    clientKey = verifier.recoverClientKey(given.authMessage(), given.proof());
    sendProof(leg);
    Memory.Greeting greeting = memory.greeting(startup);
    if (clientKey == null || greeting == null) {
      return;
    }
    Backend.authentication(
        tunnel.out.buffer(), Backend.AUTH_SASL_FINAL, verifier.signature(given.authMessage()));
    assumed = greeting.status();
    tunnel.relay.earlyBegin = greeting.earlyBegin();
    letIn(greeting.status());
    tunnel.connector.counters.localLogins.increment();
  }

  private void sendProof(Leg leg) {
    Grant known = requireNonNull(grant);
    if (ticket.length == 0 && leg.route.ticket() != null) {
      ticket = leg.route.ticket();
      ticketSentAt = System.nanoTime();
    }
    ScramServer.Transcript proof =
        transcript != null ? transcript : known.prove(requireNonNull(clientKey));
    int ageMs =
        ticket.length == 0 ? 0 : (int) NANOSECONDS.toMillis(System.nanoTime() - ticketSentAt);
    new Opening.ProvenLogin(ageMs, ticket, proof.authMessage(), proof.proof(), known.seal(proof))
        .write(leg.out.buffer());
    startup.write(leg.out.buffer());
    leg.out.flush();
    leg.recordWhileEarly();
  }

  private void letIn(Map<String, String> status) {
    clientIsIn = true;
    Backend.greeting(tunnel.out.buffer(), status, tunnel.key);
    tunnel.loggedIn();
  }

  /** The appliance sent an Authentication message. */
  void challenged(Inbox in) {
    ByteBuf body = in.body();
    int kind = Wire.readInt(body);
    if (watched != null && kind == Backend.AUTH_SASL_CONTINUE) {
      watched.add(ByteBufUtil.getBytes(body));
    }
    in.pass(clientIsIn || kind == Backend.AUTH_OK ? Inbox.Sink.DISCARD : tunnel.out);
  }

  PgError refused(PgError error) {
    if (grant != null
        && (error.code().startsWith("28") || error.code().equals(PgError.UNKNOWN_DATABASE))) {
      memory.forget(startup);
    }
    return error;
  }

  void greeted(Leg leg) {
    ScramServer.Transcript proof = watched != null ? ScramServer.watched(watched) : transcript;
    if (leg.grant != null) {
      grant = leg.grant;
      memory.remember(
          startup, grant, new Memory.Greeting(Map.copyOf(leg.status), tunnel.relay.earlyBegin));
      if (proof != null) {
        clientKey = grant.verifier().recoverClientKey(proof.authMessage(), proof.proof());
      }
    }
    if (!clientIsIn) {
      letIn(leg.status);
      tunnel.connector.counters.remoteLogins.increment();
    } else if (assumed != null) {
      Map<String, String> told = assumed;
      leg.status.forEach(
          (name, value) -> {
            if (!value.equals(told.get(name))) {
              Backend.parameterStatus(tunnel.out.buffer(), name, value);
            }
          });
    }
    assumed = null;
    watched = null;
    transcript = null;
    ticket = NO_TICKET;
  }
}
