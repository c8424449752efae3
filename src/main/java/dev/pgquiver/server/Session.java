package dev.pgquiver.server;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.pool.Claim;
import dev.pgquiver.pool.Lease;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.PoolUser;
import dev.pgquiver.pool.Traffic;
import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.Opening;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.state.Disposal;
import dev.pgquiver.state.Reported;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One logged-in client of a pool. All of it runs on the client's loop.
 *
 * <pre>
 *           needs a server      granted         settings replayed
 *   IDLE ───────────────▶ WAITING ──────▶ ADOPTING ──────────────▶ RUNNING
 *    ▲ ▲     refused         │                                       │ ReadyForQuery: idle,
 *    │ └─────────────────────┘                                       │ and nothing is due
 *    └───────────── server given back, or kept if pinned ◀── INSPECTING ◀┘
 * </pre>
 *
 * ADOPTING and INSPECTING are passed over when there is nothing to replay or to ask.
 */
final class Session
    implements ClientConnection.Listener,
        Claim.Claimant,
        ServerConnection.Borrower,
        Activity.Control {
  private enum Phase {
    IDLE,
    WAITING,
    ADOPTING,
    RUNNING,
    INSPECTING,
    ENDED
  }

  /** How long the last statements of a client that vanished may go on. */
  private static final long ORPHAN_GRACE_MS = 1_000;

  private static final CompletableFuture<Void> SETTLED = CompletableFuture.completedFuture(null);

  final long id;
  final ClientConnection client;
  final Pool pool;
  final Carried carried;
  final Activity activity;
  final Traffic traffic;
  final NextSql next;
  final Routing routing = new Routing();
  final Listening listening = new Listening(this);
  final LocalReplies local = new LocalReplies(this);
  final EdgeDialogue edge;
  final Membership membership;
  final PoolUser user;
  boolean mustClose;

  /** The time of the event that is being handled. */
  long now = System.nanoTime();

  boolean owesReady;

  private Phase phase = Phase.IDLE;
  private @Nullable Claim claim;
  private @Nullable Lease lease;
  private @Nullable ServerConnection server;
  private @Nullable Exchange exchange;
  private @Nullable Requests requests;

  private CompletableFuture<Void> cancelling = SETTLED;
  private boolean cancelWanted;
  private boolean greeted;
  private boolean adoptionFailed;

  private boolean pumping;
  private boolean again;

  Session(
      ClientRegistry host,
      ClientConnection client,
      Opening.Startup startup,
      Pool pool,
      Credential credential) {
    this.client = client;
    this.pool = pool;
    this.carried = new Carried(StartupSettings.of(startup));
    this.user = pool.admit(credential);
    this.traffic = pool.stats.on(client.loop);
    this.next = new NextSql(this, host.sqlCache(client.loop));
    this.activity = new Activity(host, client, startup, pool, this);
    this.id = activity.id;
    this.edge = new EdgeDialogue(this);
    this.membership = new Membership(host, this);
  }

  void start() {
    client.listen(this);
    activity.facts = new SessionReader(this);
    activity.register();
    Reported greeting = membership.knownGreeting();
    if (greeting != null) {
      greet(greeting);
    } else {
      borrow();
    }
    pump();
  }

  private void greet(Reported greeting) {
    greeted = true;
    carried.reported = greeting;
    edge.update();
    Backend.greeting(client.out.buffer(), greeting.values(), activity.key);
  }

  @Override
  public void clientSpoke() {
    pump();
  }

  @Override
  public void serverSpoke() {
    pump();
  }

  @Override
  public void clientWritable() {
    // QUIC says so from inside its own sending.
    client.channel.eventLoop().execute(this::pump);
  }

  @Override
  public void serverWritable() {
    pump();
  }

  /** Does all that can be done now, then flushes both ways and sets the back-pressure. */
  void pump() {
    again = true;
    if (pumping) {
      return;
    }
    pumping = true;
    now = System.nanoTime();
    while (again) {
      again = false;
      try {
        readServer();
        boolean blocked = readClient();
        if (phase == Phase.IDLE && local.isIdle() && !client.in.isMidMessage()) {
          membership.whileIdle();
        }
        flush(blocked);
      } catch (RuntimeException failure) {
        Faults.log(failure);
        if (server != null
            && phase != Phase.IDLE
            && (exchange == null || !exchange.isQuiet() || server.in.size() > 0)) {
          mustClose = true;
        }
        end(PgException.errorOf(failure));
      }
    }
    pumping = false;
    if (phase == Phase.ENDED) {
      client.in.clear();
    }
  }

  /** Runs a continuation from outside, such as the answer to a query of the pooler's own. */
  void guard(Runnable step) {
    now = System.nanoTime();
    try {
      if (phase != Phase.ENDED) {
        step.run();
      }
    } catch (RuntimeException failure) {
      Faults.log(failure);
      end(PgException.errorOf(failure));
    }
    pump();
  }

  private void readServer() {
    if (server == null || server.isBusy()) {
      return;
    }
    if (exchange != null && !owesReady) {
      Replies.read(exchange);
    }
    if (exchange != null
        && exchange.answered
        && exchange.isOver()
        && cancelling.isDone()
        && !client.in.isMidMessage()) {
      finish(exchange);
    }
    if (server != null && phase == Phase.IDLE && server.in.size() > 0) {
      Replies.read(new Exchange(this, server, now));
    }
  }

  /** Returns whether the client's next message waits for something other than the rest of it. */
  private boolean readClient() {
    Inbox in = client.in;
    while (phase != Phase.ENDED && (exchange == null || exchange.server.channel.isWritable())) {
      boolean wasMidMessage = in.isMidMessage();
      boolean atHand = in.next();
      again |= wasMidMessage && !in.isMidMessage();
      if (!atHand) {
        return false;
      }
      char type = in.type();
      int limit = client.edge ? EdgeProtocol.maxLength(type) : Frontend.maxLength(type);
      if (in.length() > limit) {
        throw PgException.protocol(
            limit < 0
                ? "invalid frontend message type " + (int) type
                : "a message of " + in.length() + " bytes is over the limit of " + limit);
      }
      if (type == 'X'
          && (phase == Phase.IDLE
              || (exchange != null && (exchange.copying || !exchange.due.awaitsReady())))) {
        end(null);
      } else if (phase == Phase.IDLE) {
        if (!client.channel.isWritable() && client.channel.isActive()) {
          return true;
        }
        LocalReplies.Outcome outcome = local.answer(type);
        if (outcome == LocalReplies.Outcome.NEEDS_BYTES) {
          return false;
        }
        if (outcome == LocalReplies.Outcome.NEEDS_SERVER) {
          borrow();
        }
      } else if (exchange != null && exchange.answered && exchange.isOver()) {
        return true;
      } else if (requests == null || type == 'X' || !cancelling.isDone()) {
        return true;
      } else if (!requests.forward(type)) {
        return !requests.needsBytes;
      }
    }
    return true;
  }

  private void flush(boolean blocked) {
    if (server != null) {
      server.out.flush();
      server.in.trim();
    }
    client.out.flush();
    if (phase == Phase.ENDED) {
      return;
    }
    client.in.trim();
    client.setBlocked(blocked);
    if (server != null) {
      server.setReading(
          server.isBusy() || client.channel.isWritable() || !client.channel.isActive());
    }
    client.countBytes(traffic);
    activity.enter(state(), now);
    if (!client.channel.isActive() && phase == Phase.IDLE) {
      end(null);
    }
  }

  private Activity.State state() {
    if (phase == Phase.WAITING) {
      return Activity.State.WAITING;
    }
    if (phase != Phase.IDLE && (exchange == null || exchange.isBusy())) {
      return Activity.State.ACTIVE;
    }
    return exchange != null || !local.isIdle()
        ? Activity.State.IDLE_IN_TRANSACTION
        : Activity.State.IDLE;
  }

  private void borrow() {
    try {
      claim = membership.claim(lease, greeted);
    } catch (PgException unroutable) {
      if (unroutable.error().isFatal()) {
        throw unroutable;
      }
      local.refuse(unroutable.error());
      return;
    }
    phase = Phase.WAITING;
    activity.waitingSince = now;
    Lease atOnce = pool.request(user, claim);
    if (atOnce != null) {
      granted(atOnce);
    }
  }

  @Override
  public void granted(Lease given) {
    ServerConnection granted = given.server();
    if (!pumping) {
      now = System.nanoTime();
    }
    claim = null;

    if (given == lease && !membership.mayKeep(given)) {
      // The server that it kept went out of service during a pause.
      uncount();
      loseKeptServer(given);
      return;
    }
    lease = given;
    server = granted;
    granted.lendTo(this);
    activity.lend(granted, now);
    traffic.waits.record(now - activity.waitingSince);
    List<String> changes = Custody.toAdopt(granted, this);
    if (changes.isEmpty()) {
      adopted(granted);
    } else {
      phase = Phase.ADOPTING;
      granted.run(
          changes,
          answer ->
              guard(
                  () -> {
                    if (answer.error() == null) {
                      adopted(granted);
                    } else {
                      adoptionFailed(granted, answer.error());
                    }
                  }));
    }
    if (!pumping) {
      pump();
    }
  }

  private void adopted(ServerConnection adopted) {
    adoptionFailed = false;
    if (!greeted) {
      membership.rememberGreeting(adopted.reported);
      greet(adopted.reported);
      leave(false);
    } else if (cancelWanted) {
      local.refuse(canceled());
      leave(true);
    } else {
      if (carried.reported != adopted.reported
          && !pool.routes()
          && requireNonNull(lease).backend().isPrimary()) {
        user.loginPool().forgetGreetings();
      }
      exchange = new Exchange(this, adopted, now);
      requests = new Requests(exchange);
      phase = Phase.RUNNING;
      local.catchUp(exchange);
    }
    cancelWanted = false;
  }

  /** Nothing of the client's has been sent, so another server may be tried, once. */
  private void adoptionFailed(ServerConnection failed, PgError error) {
    boolean lost = !failed.channel.isActive() || error.isFatal();
    // A refused value is rolled back with the rest, but only a wipe makes that certain.
    mustClose |= lost || greeted;
    if ((!lost && (adoptionFailed || !greeted)) || !carried.pins.isEmpty()) {
      end(error);
      return;
    }
    adoptionFailed = true;
    leave(false);
    if (!greeted) {
      borrow();
    }
  }

  private void finish(Exchange ended) {
    exchange = null;
    requests = null;
    if (!owesReady) {
      leave(true);
      return;
    }
    phase = Phase.INSPECTING;
    new Inspection(
            this,
            ended.server,
            ended.footprint(),
            () -> {
              owesReady = false;
              carried.report(ended.server.reported, client.out);
              ready(Backend.IDLE);
              leave(true);
            })
        .start();
  }

  /** Ends the transaction's hold on the pool, and gives the server back unless it must stay. */
  private void leave(boolean mayKeep) {
    phase = Phase.IDLE;
    uncount();
    membership.pinLargeStatement();
    if (!mayKeep || (carried.pins.isEmpty() && mode() != PoolConfig.Mode.SESSION)) {
      giveBack(pool.config().strict());
    } else if (server != null) {
      server.tainted = true;
    }
  }

  private void uncount() {
    if (lease != null) {
      lease.suspend();
    }
  }

  /** Returns the server, which must be between transactions. */
  void giveBack(boolean wipe) {
    Lease returned = lease;
    if (returned == null) {
      return;
    }
    Disposal disposal = mustClose ? Disposal.CLOSE : wipe ? Disposal.DISCARD : Disposal.CLEAN;
    lease = null;
    server = null;
    mustClose = false;
    activity.lend(null, now);
    returned.end(disposal, now);
  }

  @Override
  public void refused(PgError error) {
    claim = null;
    phase = Phase.IDLE;
    guard(
        () -> {
          activity.lend(server, now);
          if (greeted && !error.isFatal()) {
            local.refuse(error);
          } else {
            end(error);
          }
        });
  }

  void ready(char status) {
    beforeReady(status);
    Backend.ready(client.out.buffer(), status);
  }

  void beforeReady(char status) {
    edge.update();
    if (status == Backend.IDLE && (exchange == null || exchange.isOver())) {
      listening.deliver();
    }
  }

  boolean isCancelling() {
    return !cancelling.isDone();
  }

  boolean hasServer() {
    return server != null;
  }

  PoolConfig.Mode mode() {
    return membership.mode();
  }

  @Override
  public CompletableFuture<?> cancel() {
    if (claim != null && greeted) {
      pool.withdraw(claim);
      refused(canceled());
    } else if (phase == Phase.ADOPTING) {
      cancelWanted = greeted;
    } else if (exchange != null && exchange.isBusy() && cancelling.isDone()) {
      // Until it has landed, nothing more goes to this server and nobody else gets it.
      cancelling = exchange.server.cancel();
      cancelling.thenRun(this::pump);
    }
    return cancelling;
  }

  private static PgError canceled() {
    return PgError.error(PgError.CANCELED, "canceling statement due to user request");
  }

  @Override
  public void review() {
    pump();
  }

  @Override
  public void tick(long time) {
    if (exchange != null) {
      Deadlines.check(exchange, time);
    } else if (phase == Phase.IDLE && lease != null && !membership.mayKeep(lease)) {
      loseKeptServer(lease);
    }
  }

  @Override
  public void serverClosed() {
    if (lease == null) {
      return;
    }
    if (claim != null || phase == Phase.IDLE) {
      loseKeptServer(lease);
    } else {
      end(lease.server().lost());
    }
  }

  private void loseKeptServer(Lease kept) {
    if (claim != null) {
      pool.withdraw(claim);
    }
    claim = null;
    phase = Phase.IDLE;
    guard(() -> membership.letGo(kept));
  }

  @Override
  public void failed(PgError error, Outbox out) {
    end(error);
  }

  @Override
  public void clientGone() {
    ByteBuf unread = client.in.bytes();
    boolean saidGoodbye =
        unread.readableBytes() >= Wire.HEADER
            && unread.getByte(unread.writerIndex() - Wire.HEADER) == 'X';
    if (phase == Phase.ENDED
        || !greeted
        || (exchange != null && !exchange.isBusy() && client.in.size() == 0)) {
      end(null);
    } else if (!saidGoodbye) {
      client.channel.eventLoop().schedule(() -> end(null), ORPHAN_GRACE_MS, MILLISECONDS);
    }
    pump();
  }

  /** Ends the session, with an error for the client unless that is null. */
  @Override
  public void end(@Nullable PgError error) {
    if (phase == Phase.ENDED) {
      return;
    }
    boolean midReply = exchange != null && exchange.server.in.isMidMessage();
    if (error != null && !midReply) {
      traffic.poolerErrors++;
      if (owesReady) {
        Backend.ready(client.out.buffer(), Backend.IDLE);
      }
      error.asFatal().write(client.out.buffer());
    }
    if (claim != null) {
      pool.withdraw(claim);
    }
    phase = Phase.ENDED;
    if (lease != null) {
      Custody.abandon(lease, exchange, this);
    }
    lease = null;
    server = null;
    exchange = null;
    requests = null;
    membership.resign();
    activity.unregister();
    client.in.discardRemainder();
    if (!pumping) {
      client.in.clear();
    }
    client.out.flushAndClose();
  }
}
