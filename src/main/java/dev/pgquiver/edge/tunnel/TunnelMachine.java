package dev.pgquiver.edge.tunnel;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.earlyreply.Epoch;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.memory.Holding;
import dev.pgquiver.core.memory.MemoryUse;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.readcache.NewsChannel;
import dev.pgquiver.edge.tunnel.TunnelPhase.AwaitingStartup;
import dev.pgquiver.edge.tunnel.TunnelPhase.Closed;
import dev.pgquiver.edge.tunnel.TunnelPhase.Connected;
import dev.pgquiver.edge.tunnel.TunnelPhase.Dialing;
import dev.pgquiver.edge.tunnel.TunnelPhase.Forwarding;
import dev.pgquiver.edge.tunnel.TunnelPhase.ForwardingCancel;
import dev.pgquiver.edge.tunnel.TunnelPhase.Greeted;
import dev.pgquiver.edge.tunnel.TunnelPhase.LoggingIn;
import dev.pgquiver.edge.tunnel.TunnelPhase.Moving;
import dev.pgquiver.edge.tunnel.TunnelPhase.Replicating;
import dev.pgquiver.edge.tunnel.TunnelPhase.Started;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * Decides all that an edge does for one client, with no channel, future or clock.
 *
 * <p>After an event, or when bytes or room have come, a driver calls {@link #advance}, flushes the
 * outlets and carries out what {@link #poll} gives. It makes no call while another is running. The
 * inboxes stay the driver's to fill, trim and clear. Times are in nanoseconds from any origin.
 */
public final class TunnelMachine {
  /** What the client's next message waits for. */
  public enum Wait {
    /** Its own bytes. */
    CLIENT,
    /** A stream, room on it, a reply, or the end of a cancel. Reading on would only pile it up. */
    APPLIANCE,
    /** The tunnel is closed. */
    NOTHING
  }

  private enum Cancel {
    NONE,
    WANTED,
    SENT
  }

  /** One for GSSAPI and one for TLS. */
  private static final int MAX_ENCRYPTION_REQUESTS = 2;

  private static final byte[] NO_BODY = {};

  private final TunnelContext context;
  private final CancelKey key;

  /** The protocol options that tell operators where the session comes from. */
  private final Map<String, String> origin;

  private final Inbox requests;
  private final Outlet client;
  private final ApplianceWriter appliance = new ApplianceWriter();
  private final TransactionTracker transaction = new TransactionTracker();

  private final EdgeReplies answers;
  private final MessageForwarder forwarder;
  private final Queue<TunnelCommand> commands = new ArrayDeque<>(4);
  private TunnelPhase phase = new AwaitingStartup(0);
  private Cancel cancel = Cancel.NONE;
  private @Nullable PgError streamLoss;

  /**
   * A stream was lost with a request unanswered, and no appliance has said since that it is new.
   */
  private boolean mayHaveRun;

  /** Why the appliances that this login has been tried on could not serve it. */
  private @Nullable PgError refusal;

  private boolean hasAlternatives;
  private boolean moveWanted;
  private boolean stopping;
  private boolean clientGone;

  /** The client is given {@code key}, which stays the same wherever its session moves. */
  public TunnelMachine(
      TunnelContext context,
      CancelKey key,
      Map<String, String> origin,
      Inbox requests,
      Outlet client) {
    this.origin = origin;
    this.context = context;
    this.key = key;
    this.requests = requests;
    this.client = client;
    this.answers = new EdgeReplies(context, appliance, transaction, commands::add);
    this.forwarder = new MessageForwarder(client, appliance, transaction, answers);
  }

  public @Nullable TunnelCommand poll() {
    return commands.poll();
  }

  /**
   * Answers {@link TunnelCommand.OpenStream}. Each stream needs an inbox of its own.
   *
   * @param epoch that of the stream's connection
   * @param ticket set for a stream in early data, which lasts until {@link #handshakeCompleted}
   */
  public void streamOpened(
      Inbox replies, Outlet stream, Epoch epoch, byte @Nullable [] ticket, long now) {
    if (!(phase instanceof Dialing dialing)) {
      commands.add(new TunnelCommand.CloseStream());
      return;
    }
    phase = new LoggingIn(dialing.login(), replies, stream, ticket, new ApplianceGreeting());
    answers.session.epoch = epoch;
    dialing.login().begin(stream, ticket, now);
    appliance.attach(stream, ticket != null, hasAlternatives);
  }

  /**
   * Call it before {@link #streamOpened}. {@code alternatives} says whether the edge knows of other
   * appliances.
   */
  public void noteConnection(NewsChannel news, boolean alternatives) {
    answers.session.news = news;
    hasAlternatives = alternatives;
  }

  /** No stream is to be had. */
  public void dialFailed(PgError error) {
    if (refusal != null && phase instanceof Dialing dialing) {
      dialing.login().refused(refusal);
    }
    close(requireNonNullElse(refusal, error));
  }

  /** The database that the client has asked for; empty before its StartupMessage. */
  public String database() {
    return phase instanceof Started started ? started.login().startup().database() : "";
  }

  public void handshakeCompleted() {
    if (phase instanceof Connected) {
      appliance.endEarlyData();
    }
  }

  /** The stream has ended. What is in its inbox is still read. */
  public void streamLost(PgError explanation) {
    if (phase instanceof Connected) {
      streamLoss = explanation;
    }
  }

  /** The client will send no more. What is in its inbox is still passed on. */
  public void clientClosed() {
    clientGone = true;
  }

  /** Until the appliance has dealt with a cancel, the client's next query stays here. */
  public void cancelRequested() {
    if (!(phase instanceof Started)) {
      commands.add(new TunnelCommand.AcknowledgeCancels());
    } else if (cancel == Cancel.NONE) {
      cancel = Cancel.WANTED;
    }
  }

  /** Answers {@link TunnelCommand.SendCancel} and {@link TunnelCommand.ForwardCancel}. */
  public void cancelSettled() {
    if (phase instanceof ForwardingCancel) {
      close(null);
    } else {
      endCancel();
    }
  }

  /** A better stream is to be had, so the session moves when it is between transactions. */
  public void moveRequested() {
    moveWanted |= phase instanceof Connected;
  }

  /** The edge is shutting down, so the session ends when it is between transactions. */
  public void stopRequested() {
    stopping = true;
  }

  /** Ends the tunnel now, and tells the client why. */
  public void abort(PgError error) {
    close(error);
  }

  public boolean isClosed() {
    return phase instanceof Closed;
  }

  /** Counts all that it holds but the inboxes. */
  public void weigh(MemoryUse memory) {
    memory.set(Holding.STATEMENTS, isClosed() ? 0 : answers.weight() + appliance.weight());
    memory.set(Holding.NOTIFICATIONS, isClosed() ? 0 : forwarder.weight());
  }

  /** Whether the client has yet to be greeted, for which a driver sets a time limit. */
  public boolean awaitsLogin() {
    return !(phase instanceof Started started && started.login().clientIsIn());
  }

  public Wait advance(long now) {
    try {
      if (phase instanceof AwaitingStartup) {
        readOpening(now);
      }
      readReplies(now);
      if (streamLoss != null) {
        recoverOrClose(streamLoss);
      }
      if (cancel == Cancel.WANTED && answers.stopWaiting()) {
        cancel = Cancel.NONE;
        readRequests(now);
        cancel = Cancel.WANTED;
      }
      if (cancel == Cancel.WANTED) {
        sendCancel();
      }
      Wait wait = readRequests(now);
      // What a departed client has sent still goes out, as long as there is a stream for it.
      if (clientGone
          && (wait == Wait.CLIENT || requests.size() == 0 || !(phase instanceof Connected))) {
        close(null);
      }
      return phase instanceof Closed ? Wait.NOTHING : wait;
    } catch (PgException failure) {
      close(failure.error());
      return Wait.NOTHING;
    }
  }

  private void readOpening(long now) {
    while (phase instanceof AwaitingStartup awaiting) {
      Opening opening = Opening.read(requests.bytes());
      if (opening == null) {
        return;
      }
      if (opening instanceof Opening.Startup startup) {
        ClientLogin login =
            new ClientLogin(
                context,
                startup.negotiate(client::buffer),
                client,
                key,
                origin,
                answers.session,
                now);
        dial(login, new TunnelCommand.OpenStream(login.isLocal(), false, false));
      } else if (opening instanceof Opening.Cancel request) {
        phase = new ForwardingCancel();
        commands.add(new TunnelCommand.ForwardCancel(request.key()));
      } else if ((opening instanceof Opening.SslRequest || opening instanceof Opening.GssRequest)
          && awaiting.encryptionRequests() < MAX_ENCRYPTION_REQUESTS) {
        phase = new AwaitingStartup(awaiting.encryptionRequests() + 1);
        client.buffer().writeByte('N');
      } else {
        throw PgException.protocol("expected a StartupMessage");
      }
    }
  }

  private void dial(ClientLogin login, TunnelCommand open) {
    leaveStream();
    phase = new Dialing(login);
    commands.add(open);
  }

  private void leaveStream() {
    if (phase instanceof Connected) {
      commands.add(new TunnelCommand.CloseStream());
    }
    appliance.detach();
    streamLoss = null;
    moveWanted = false;
  }

  private void readReplies(long now) {
    while (phase instanceof Connected connected) {
      if (connected instanceof Replicating) {
        connected.replies().passAll(client);
        return;
      }
      if (!connected.replies().next() || !readReply(connected, now)) {
        return;
      }
    }
  }

  /** Returns false if more of the message must come. */
  private boolean readReply(Connected connected, long now) {
    Inbox in = connected.replies();
    char type = in.type();
    if (type == EdgeProtocol.PLEASE_MOVE) {
      in.take();
      moveWanted = true;
      return true;
    }
    if (connected instanceof LoggingIn loggingIn) {
      return readGreeting(loggingIn, now);
    }
    if (type == EdgeProtocol.STATE) {
      return readState(connected);
    }
    if (type != EdgeProtocol.OPTIONS) {
      return forwarder.forwardReply(in, now);
    }
    if (!in.isWhole(Wire.MAX_SMALL_MESSAGE)) {
      return false;
    }
    int options = Wire.readByte(in.take());
    follow(options);
    context.logins().rememberOptions(connected.login().startup(), options);
    return true;
  }

  private void follow(int options) {
    answers.session.noteOptions(options);
    if ((options & EdgeProtocol.MAY_ANSWER) != 0) {
      answers.session.epoch.noteOffered();
    }
  }

  private boolean readGreeting(LoggingIn loggingIn, long now) {
    // Whatever the handshake's fate, what has been answered must not be sent again.
    appliance.endEarlyData();
    Inbox in = loggingIn.replies();
    if (!in.isWhole(ApplianceGreeting.MAX_MESSAGE)) {
      return false;
    }
    ClientLogin login = loggingIn.login();
    ApplianceGreeting greeting = loggingIn.greeting();
    switch (in.type()) {
      case 'R' -> login.challenged(in);
      case 'E' -> refused(loggingIn, PgError.read(in.take()));
      case 'Z' -> {
        in.take();
        mayHaveRun = false;
        refusal = null;
        appliance.dropCopy();
        login.greeted(greeting, now);
        follow(greeting.options());
        answers.noteGreeted(greeting.terms(), now);
        phase =
            login.startup().isReplication()
                ? new Replicating(login, in, greeting.key())
                : new Forwarding(login, in, greeting.key());
      }
      case EdgeProtocol.MARK -> answers.read(in.type(), in.take(), now);
      default -> greeting.add(in.type(), in.take());
    }
    return true;
  }

  private void refused(LoggingIn loggingIn, PgError error) {
    if (hasAlternatives && LoginRetries.cannotServe(error)) {
      commands.add(new TunnelCommand.NoteRefusal(database()));
    }
    if (!LoginRetries.cannotServe(error) || !retries(loggingIn, error)) {
      loggingIn.login().refused(error);
      close(
          LoginRetries.cannotServe(error) || error.code().equals(PgError.WRONG_PASSWORD)
              ? LoginRetries.better(refusal, error)
              : error);
    }
  }

  /** Returns whether the login is being tried on another appliance. */
  private boolean retries(LoggingIn loggingIn, PgError error) {
    if (mayHaveRun
        || !appliance.isRepeatable()
        || !loggingIn.login().prepareRetry(loggingIn.greeting().grant())) {
      return false;
    }
    refusal = LoginRetries.better(refusal, error);
    dial(loggingIn.login(), new TunnelCommand.OpenElsewhere());
    return true;
  }

  private boolean readState(Connected connected) {
    if (!(connected instanceof Moving moving)) {
      throw PgException.protocol("the appliance handed back a session that was not moving");
    }
    Inbox in = moving.replies();
    if (!in.isWhole(EdgeProtocol.MAX_STATE)) {
      return false;
    }
    if (in.length() == 0) {
      in.take();
      moveWanted = false;
      phase = new Forwarding(moving.login(), in, moving.applianceKey());
    } else {
      // The state goes to the next appliance as it came, header and all.
      appliance.keepForNextStream(Wire.readBytes(in.bytes(), Wire.HEADER + in.length()));
      context.counters().moves().increment();
      dial(moving.login(), new TunnelCommand.OpenStream(false, true, false));
    }
    return true;
  }

  private void recoverOrClose(PgError loss) {
    if (phase instanceof LoggingIn lost
        && !appliance.isEarly()
        && appliance.isRepeatable()
        && (!transaction.awaitsReply()
            || LoginRetries.areHarmless(
                appliance.copy(), context.sqlCache(), answers.session.dialect()))
        && retries(lost, loss)) {
      return;
    }
    mayHaveRun |= transaction.awaitsReply();
    if (phase instanceof LoggingIn loggingIn
        && (appliance.isEarly()
            || (loggingIn.ticket() != null && loggingIn.login().awaitsProof()))) {
      dial(loggingIn.login(), new TunnelCommand.OpenStream(false, false, mayHaveRun));
    } else {
      close(forwarder.endIsExplained() ? null : loss);
    }
  }

  /** A cancel that comes before the appliance's key waits for it. */
  private void sendCancel() {
    if (!transaction.awaitsReply() && !(phase instanceof Replicating)) {
      endCancel();
    } else if (phase instanceof Greeted greeted) {
      cancel = Cancel.SENT;
      commands.add(new TunnelCommand.SendCancel(greeted.applianceKey()));
    }
  }

  private void endCancel() {
    if (cancel != Cancel.NONE) {
      cancel = Cancel.NONE;
      commands.add(new TunnelCommand.AcknowledgeCancels());
    }
  }

  private Wait readRequests(long now) {
    while (true) {
      if (isDueToStop() && !isMidReply()) {
        close(
            PgError.fatal(
                PgError.ADMIN_SHUTDOWN, "the pgquiver edge is shutting down; connect again"));
      }
      if (!(phase instanceof Connected connected)) {
        return phase instanceof AwaitingStartup ? Wait.CLIENT : Wait.APPLIANCE;
      }
      if (!appliance.isWritable()) {
        return Wait.APPLIANCE;
      }
      if (connected instanceof Replicating) {
        requests.passAll(appliance);
        return Wait.CLIENT;
      }
      boolean atHand = requests.next();
      if (connected instanceof Forwarding forwarding && !requests.isMidMessage()) {
        answers.reportHits(now);
        useGapBetweenRequests(forwarding);
      }
      if (!atHand) {
        return Wait.CLIENT;
      }
      if (connected instanceof LoggingIn loggingIn && !loggingIn.login().clientIsIn()) {
        if (!readPassword(loggingIn, now)) {
          return requests.type() == 'p' ? Wait.CLIENT : Wait.APPLIANCE;
        }
      } else if (phase instanceof Moving || cancel != Cancel.NONE || !readRequest(connected, now)) {
        return Wait.APPLIANCE;
      }
    }
  }

  /** A replication connection has no transactions to wait for. */
  private boolean isDueToStop() {
    return stopping
        && transaction.isAtRest()
        && !answers.holdsBegin()
        && !(phase instanceof ForwardingCancel);
  }

  /** Whether the client has part of a message, inside which nothing of ours may land. */
  private boolean isMidReply() {
    return phase instanceof Connected connected && connected.replies().isMidMessage();
  }

  private void useGapBetweenRequests(Forwarding forwarding) {
    if (answers.holdsBegin() && !answers.session.allows(RequestKind.BEGIN)) {
      // A BEGIN that was answered under a permission since withdrawn is not kept waiting here.
      answers.sendHeld();
    }
    if (wantsToMove(forwarding) && transaction.isAtRest() && cancel == Cancel.NONE) {
      answers.prepareMove();
      appliance.message(EdgeProtocol.MOVE, NO_BODY);
      phase = new Moving(forwarding.login(), forwarding.replies(), forwarding.applianceKey());
    }
  }

  private boolean wantsToMove(Connected connected) {
    return moveWanted && connected.login().canMove();
  }

  private boolean readPassword(LoggingIn loggingIn, long now) {
    ClientLogin login = loggingIn.login();
    if (requests.type() == 'X') {
      close(null);
      return false;
    }
    boolean read = login.answer(requests, loggingIn.stream(), loggingIn.ticket(), now);
    if (login.clientIsIn()) {
      answers.session.noteOptions(context.logins().options(login.startup()));
    }
    return read;
  }

  /** Returns false if the message at hand must wait. */
  private boolean readRequest(Connected connected, long now) {
    char type = requests.type();
    if (requests.length() > ClientMessages.maxLength(type)) {
      throw PgException.protocol(
          "invalid frontend message: type " + (int) type + " with " + requests.length() + " bytes");
    }
    if (isDueToStop()) {
      return false;
    }
    boolean awaitedReply = transaction.awaitsReply();
    if (!isMidReply() && answers.answer(requests, client, now)) {
      forwarder.releaseNotifications();
      return true;
    }
    // A client that never stops pipelining is held at the end of a batch, so that it comes to rest.
    if (answers.isWaiting()
        || !appliance.hasRoomFor(requests.length())
        || ((stopping || wantsToMove(connected)) && transaction.wouldPipeline(type))) {
      return false;
    }
    forwarder.forwardRequest(requests);
    if (type == 'X' && !awaitedReply && !appliance.isEarly()) {
      close(null);
    }
    return true;
  }

  /** Most errors invite a retry, which could run a write twice. */
  private static PgError inDoubt(PgError cause) {
    return cause.code().equals(PgError.CONNECTION_FAILURE)
        ? cause
        : PgError.fatal(
            PgError.CONNECTION_FAILURE,
            "the connection to the pgquiver appliance was lost after a statement was sent; check"
                + " whether it committed before you send it again. Then: "
                + cause.message());
  }

  private void close(@Nullable PgError error) {
    if (phase instanceof Closed) {
      return;
    }
    // Where a replication connection is within a message is not known.
    if (error != null && !isMidReply() && !(phase instanceof Replicating)) {
      (mayHaveRun ? inDoubt(error) : error).asFatal().write(client.buffer());
    }
    if (phase instanceof Started started) {
      started.login().ended();
      answers.close();
    }
    leaveStream();
    endCancel();
    phase = new Closed();
    commands.add(new TunnelCommand.CloseClient());
  }
}
