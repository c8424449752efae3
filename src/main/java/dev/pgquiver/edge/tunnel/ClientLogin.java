package dev.pgquiver.edge.tunnel;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.core.auth.Grant;
import dev.pgquiver.core.auth.ScramServer;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A client's login at the edge. The first of a user goes end to end. Later ones are checked here
 * with the appliance's grant, so that the startup and the first query cross the link together.
 */
final class ClientLogin {
  private static final byte[] NO_TICKET = {};

  /** SCRAM has two messages from the client, and one from the server between them. */
  private static final int MAX_WATCHED = 3;

  /** By these a client chooses its server and writes its first statement, and never looks again. */
  private static final List<String> DECISIVE =
      List.of(
          "in_hot_standby",
          "default_transaction_read_only",
          "server_version",
          "standard_conforming_strings",
          "client_encoding");

  private final TunnelContext context;
  private final Opening.Startup startup;
  private final Outlet client;
  private final CancelKey key;
  private final Map<String, String> origin;
  private final SessionMirror session;
  private @Nullable Grant grant;
  private @Nullable ScramServer exchange;
  private @Nullable List<byte[]> watched;
  private ScramServer.@Nullable Transcript transcript;
  private byte @Nullable [] clientKey;
  private byte[] ticket = NO_TICKET;
  private long ticketSentAt;

  /** What the client was told before the appliance greeted, which may need correcting. */
  private LoginCache.@Nullable Greeting assumed;

  private long revocationsWhenAsked;
  private boolean clientIsIn;

  /** The last kind of Authentication message that an appliance has sent the client, or 0. */
  private int challenge;

  ClientLogin(
      TunnelContext context,
      Opening.Startup startup,
      Outlet client,
      CancelKey key,
      Map<String, String> origin,
      SessionMirror session,
      long now) {
    this.origin = origin;
    this.session = session;
    this.context = context;
    this.startup = startup;
    this.client = client;
    this.key = key;
    this.grant = context.logins().grant(startup, now);
  }

  Opening.Startup startup() {
    return startup;
  }

  boolean isLocal() {
    return grant != null;
  }

  /** Whether the client has been greeted, which the appliance may not have done yet. */
  boolean clientIsIn() {
    return clientIsIn;
  }

  /** Whether the edge still waits for the client's proof, and so has sent the appliance nothing. */
  boolean awaitsProof() {
    return exchange != null;
  }

  /** Only a client whose key the edge has seen can be logged in elsewhere. */
  boolean canMove() {
    return clientKey != null && grant != null;
  }

  /** A stream is at hand: for the first time, or for a login that has to be sent again. */
  void begin(Outlet appliance, byte @Nullable [] streamTicket, long now) {
    if (transcript != null || canMove()) {
      sendProof(appliance, streamTicket, now);
    } else if (grant == null) {
      watched = new ArrayList<>();
      sendStartup(appliance);
    } else if (exchange == null) {
      exchange = new ScramServer(grant.verifier(), null, EdgeProtocol.NONCE_MARK);
      exchange.offer(client.buffer());
    }
  }

  /** Takes the client's password message. Returns false if it must wait. */
  boolean answer(Inbox in, Outlet appliance, byte @Nullable [] streamTicket, long now) {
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
      if (watched == null || watched.size() > MAX_WATCHED) {
        throw PgException.protocol("unexpected password message");
      }
      watched.add(ByteBufUtil.getBytes(in.body()));
      in.pass(appliance);
      return true;
    }
    ScramServer.Transcript given = exchange.accept(in.take(), client::buffer);
    if (given != null) {
      exchange = null;
      transcript = given;
      // A proof that fails here still goes to the appliance, whose password may be newer.
      sendProof(appliance, streamTicket, now);
      greetIfProven(given, streamTicket != null);
    }
    return true;
  }

  private void greetIfProven(ScramServer.Transcript given, boolean inEarlyData) {
    ScramVerifier verifier = requireNonNull(grant).verifier();
    clientKey = verifier.recoverClientKey(given.authMessage(), given.proof());
    LoginCache.Greeting known = context.logins().greeting(startup);
    // A closed connection may have missed a revocation. Early data has no other to go by.
    if (clientKey == null || known == null || (known.source().isClosed() && !inEarlyData)) {
      return;
    }
    ServerMessages.authentication(
        client.buffer(), ServerMessages.AUTH_SASL_FINAL, verifier.signature(given.authMessage()));
    assumed = known;
    letIn(known.status());
    context.counters().localLogins().increment();
  }

  /**
   * A login that is sent again keeps its ticket, so the appliance can tell if the first arrived.
   */
  private void sendProof(Outlet appliance, byte @Nullable [] streamTicket, long now) {
    Grant known = requireNonNull(grant);
    if (ticket.length == 0 && streamTicket != null) {
      ticket = streamTicket;
      ticketSentAt = now;
    }
    ScramServer.Transcript proof =
        transcript != null ? transcript : known.prove(requireNonNull(clientKey));
    int ageMs = ticket.length == 0 ? 0 : (int) NANOSECONDS.toMillis(now - ticketSentAt);
    new Opening.ProvenLogin(ageMs, ticket, proof.authMessage(), proof.proof(), known.seal(proof))
        .write(appliance.buffer());
    sendStartup(appliance);
  }

  /** The appliance must know the session by the key that its client is told. */
  private void sendStartup(Outlet appliance) {
    revocationsWhenAsked = context.logins().revocations();
    Map<String, String> parameters = new LinkedHashMap<>(startup.parameters());
    parameters.put(EdgeProtocol.PID_OPTION, Integer.toString(key.pid()));
    parameters.put(EdgeProtocol.SECRET_OPTION, Integer.toUnsignedString(key.secret()));
    parameters.put(
        EdgeProtocol.ANSWERS_OPTION,
        context.readCache().isOn() ? EdgeProtocol.ANSWERS_WITH_CACHE : "1");
    parameters.putAll(origin);
    new Opening.Startup(0, parameters).write(appliance.buffer());
  }

  private void letIn(Map<String, String> status) {
    clientIsIn = true;
    session.noteGreeted(LoginCache.parameters(startup), status);
    ServerMessages.greeting(client.buffer(), status, key);
    context.counters().sessions().incrementAndGet();
  }

  /** The appliance sent an Authentication message. */
  void challenged(Inbox in) {
    ByteBuf body = in.body();
    int kind = Wire.readInt(body);
    if (watched != null && kind == ServerMessages.AUTH_SASL_CONTINUE) {
      watched.add(ByteBufUtil.getBytes(body));
    }
    boolean isOver =
        clientIsIn || kind == ServerMessages.AUTH_OK || challenge == ServerMessages.AUTH_SASL_FINAL;
    challenge = isOver ? challenge : kind;
    in.pass(isOver ? Inbox.Sink.DISCARD : client);
  }

  /**
   * Returns whether the login can go to another appliance without the client's help.
   *
   * @param granted what the last appliance gave, if it got as far as accepting the password
   */
  boolean prepareRetry(@Nullable Grant granted) {
    ticket = NO_TICKET;
    ScramServer.Transcript proof = watched == null ? null : ScramServer.watched(watched);
    if (granted != null && proof != null) {
      grant = granted;
      clientKey = granted.verifier().recoverClientKey(proof.authMessage(), proof.proof());
      watched = null;
    }
    return watched == null || challenge == 0;
  }

  void refused(PgError error) {
    if (grant != null
        && (error.code().startsWith("28") || error.code().equals(PgError.UNKNOWN_DATABASE))) {
      context.logins().forget(startup);
    }
  }

  void greeted(ApplianceGreeting greeting, long now) {
    ScramServer.Transcript proof = watched != null ? ScramServer.watched(watched) : transcript;
    Grant granted = greeting.grant();
    if (granted != null) {
      grant = granted;
      context.logins().remember(startup, granted, greeting.options(), now);
      context
          .logins()
          .rememberGreeting(
              startup,
              new LoginCache.Greeting(Map.copyOf(greeting.status()), session.epoch),
              revocationsWhenAsked);
      if (proof != null) {
        clientKey = granted.verifier().recoverClientKey(proof.authMessage(), proof.proof());
      }
    }
    if (!clientIsIn) {
      letIn(greeting.status());
      context.counters().remoteLogins().increment();
    } else if (assumed != null) {
      Map<String, String> told = assumed.status();
      if (assumed.source() != session.epoch) {
        requireSameServer(told, greeting.status());
      }
      session.noteGreeted(LoginCache.parameters(startup), greeting.status());
      greeting
          .status()
          .forEach(
              (name, value) -> {
                if (!value.equals(told.get(name))) {
                  ServerMessages.parameterStatus(client.buffer(), name, value);
                  session.noteReported(name, value);
                }
              });
    }
    assumed = null;
    watched = null;
    transcript = null;
    ticket = NO_TICKET;
  }

  /**
   * What this session's own connection had not revoked is as if it had changed just after the
   * login. Any other greeting may be old.
   */
  private static void requireSameServer(Map<String, String> told, Map<String, String> real) {
    for (String name : DECISIVE) {
      if (!Objects.equals(told.get(name), real.get(name))) {
        throw new PgException(
            PgError.CONNECTION_FAILURE,
            "the server's "
                + name
                + " has changed since the edge learnt this session's greeting; reconnect, and check"
                + " whether its first statement ran");
      }
    }
  }

  void ended() {
    if (clientIsIn) {
      context.counters().sessions().decrementAndGet();
    }
  }
}
