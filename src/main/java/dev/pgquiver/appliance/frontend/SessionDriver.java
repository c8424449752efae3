package dev.pgquiver.appliance.frontend;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.backend.SharedListener;
import dev.pgquiver.appliance.journal.LoginFailures;
import dev.pgquiver.appliance.pool.Admission;
import dev.pgquiver.appliance.pool.Claim;
import dev.pgquiver.appliance.pool.Loan;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.PoolUser;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.PoolConfig.ServerRole;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.routing.Destination;
import dev.pgquiver.core.session.BorrowedServer;
import dev.pgquiver.core.session.Command;
import dev.pgquiver.core.session.Policy;
import dev.pgquiver.core.session.PoolCommand;
import dev.pgquiver.core.session.SessionLogin;
import dev.pgquiver.core.session.SessionMachine;
import dev.pgquiver.core.session.SessionStatus;
import dev.pgquiver.core.session.Wait;
import dev.pgquiver.core.state.LeftoverState;
import dev.pgquiver.core.state.Notifications;
import dev.pgquiver.core.state.ServerNeeds;
import dev.pgquiver.core.state.Settings;
import dev.pgquiver.core.state.StartupSettings;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.Outbox;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Runs one {@link SessionMachine} on its client's loop. It owns the channels, the clock and the
 * timers, and decides nothing about the protocol.
 */
final class SessionDriver
    implements ClientConnection.Listener,
        Claim.Claimant,
        ServerConnection.Borrower,
        SharedListener.Subscriber,
        SessionActivity.Control,
        SessionRules.Session {
  private static final CompletableFuture<Void> SETTLED = CompletableFuture.completedFuture(null);

  private final ClientRegistry registry;
  private final ClientConnection client;
  private final Pool pool;
  private final PoolUser user;
  private final Admission admission;
  private final SessionPoolView poolView;
  private final SessionRules rules;
  private final PoolCommandRunner poolCommands;
  private final SessionActivity activity;
  private final SessionRecorder recorder;
  private final Policies policies;
  private final SessionMachine machine;
  private final Mailbox<Notifications> mailbox = new Mailbox<>();
  private Policy policy;
  private @Nullable ServerNeeds needs;
  private @Nullable Claim claim;
  private @Nullable CompletableFuture<Void> catalogs;
  private @Nullable Loan loan;
  private CompletableFuture<Void> cancelling = SETTLED;
  private Turn turn = Turn.OVER;

  /** The login is being checked, and the machine has yet to start. */
  private boolean admitting;

  /** What a claim waits for after it had to give its server back. */
  private @Nullable CompletableFuture<Void> recheck;

  private Destination destination = Destination.PRIMARY;
  private long borrowedAt;

  private final LastWrite lastWrite = new LastWrite();

  /** Resuming a channel's reading can deliver bytes at once, in the middle of a turn. */
  private enum Turn {
    OVER,
    RUNNING,
    TO_BE_REPEATED
  }

  SessionDriver(
      ClientRegistry registry,
      ClientConnection client,
      Opening.Startup startup,
      Pool pool,
      Credential credential) {
    Settings settings = StartupSettings.of(startup);
    this.registry = registry;
    this.client = client;
    this.pool = pool;
    this.user = pool.admit(credential);
    this.admission = new Admission(pool, user, settings, client.loop, client.channel.eventLoop());
    this.rules = new SessionRules(pool, user, client.channel.eventLoop(), this);
    this.poolView =
        new SessionPoolView(
            registry,
            pool,
            user,
            admission,
            settings,
            SessionFeeds.of(client, registry.directory, pool, admission, rules),
            rules);
    this.poolCommands = new PoolCommandRunner(poolView);
    this.activity = registry.sessions.create(client, startup, pool, this);
    this.recorder = new SessionRecorder(activity, pool, client.loop, registry.usage(client.loop));
    this.policies = new Policies(registry, client, pool, user);
    this.policy = policies.current();
    this.machine =
        new SessionMachine(
            new SessionLogin(activity.id, activity.key, settings, client.edge),
            client.in,
            client.out,
            policy,
            registry.sqlCache(client.loop),
            poolView,
            recorder);
  }

  void start() {
    client.listen(this);
    client.channel.memory().findFairShareWith(machine::fairShare);
    if (client.edge && client.link != null) {
      client.link.epoch.pools.add(pool.id);
    }
    activity.details = new PooledSessionDetails(machine, user, rules);
    registry.sessions.add(activity);
    if (admission.isFirst() && poolView.greeting() == null) {
      report(() -> machine.start(null));
      return;
    }
    admitting = true;
    admission.await(machine.state()).whenComplete((done, refusal) -> report(() -> admit(refusal)));
    if (admitting) {
      drive();
    }
  }

  private void admit(@Nullable Throwable refusal) {
    admitting = false;
    if (refusal != null) {
      machine.end(PgException.errorOf(refusal));
    } else if (!machine.isClosed()) {
      machine.start(poolView.greeting());
      if (!client.channel.isActive()) {
        machine.clientClosed(System.nanoTime());
      }
    }
  }

  private void drive() {
    drive(System.nanoTime());
  }

  /** Follows every event. */
  private void drive(long now) {
    assert client.channel.eventLoop().inEventLoop();
    if (turn != Turn.OVER) {
      turn = Turn.TO_BE_REPEATED;
      return;
    }
    try {
      do {
        turn = Turn.RUNNING;
        takeTurn(now);
      } while (turn == Turn.TO_BE_REPEATED);
    } finally {
      turn = Turn.OVER;
    }
  }

  private void takeTurn(long now) {
    try {
      followPool(now);
      Wait wait = admitting && !machine.isClosed() ? Wait.DRIVER : machine.advance(now);
      tellPool();
      flush();
      for (Command command = machine.poll(); command != null; command = machine.poll()) {
        tellPool();
        carryOut(command, now);
      }
      if (turn == Turn.RUNNING) {
        rest(wait, now);
      }
    } catch (RuntimeException bug) {
      turn = machine.isClosed() ? turn : Turn.TO_BE_REPEATED;
      fail(bug);
    }
  }

  private void tellPool() {
    for (PoolCommand told = machine.pollForPool(); told != null; told = machine.pollForPool()) {
      poolCommands.run(told, answer -> later(() -> machine.answered(answer)));
    }
  }

  /** A fault costs this session and its server, and never reaches the pool, which serves others. */
  private void fail(RuntimeException bug) {
    Faults.log(bug);
    if (loan != null) {
      loan.server().state.note(LeftoverState.FAILED_UPKEEP);
    }
    machine.end(PgException.errorOf(bug));
  }

  private void report(Runnable event) {
    report(event, System.nanoTime());
  }

  private void report(Runnable event, long now) {
    try {
      event.run();
    } catch (RuntimeException bug) {
      fail(bug);
    }
    drive(now);
  }

  private void followPool(long now) {
    if (!policies.isCurrent(policy)) {
      policy = policies.current();
      machine.policyChanged(policy);
    }
    if (loan != null && !loan.isRunning()) {
      boolean outOfService = isOutOfService(loan);
      if (outOfService || loan.isStale() || pool.isPaused()) {
        machine.recallServer(outOfService);
      } else if (loan.isWanted()) {
        machine.serverWanted(now);
      }
    }
  }

  private static boolean isOutOfService(Loan kept) {
    return !kept.isInService() || kept.isOnFormerPrimary();
  }

  private void flush() {
    if (loan != null) {
      loan.server().out.flush();
      loan.server().in.trim();
    }
    if (!machine.isFinishingReply()) {
      client.out.flush();
    }
  }

  /** Sets the back-pressure, and publishes where the session stands. */
  private void rest(Wait wait, long now) {
    client.countBytes(recorder.traffic());
    recorder.notePinned(wait != Wait.NOTHING && machine.state().isPinned());
    machine.weigh(client.channel.memory());
    if (wait == Wait.NOTHING) {
      client.discardInput();
      return;
    }
    activity.enter(rules.isInLine() ? SessionStatus.WAITING : machine.status(), now);
    client.in.trim();
    if (loan != null) {
      loan.server()
          .out
          .setReading(
              client.channel.isWritable()
                  || !client.channel.isActive()
                  || machine.isFinishingReply());
    }
    // Others may be waiting for the server of one that has to wait for memory.
    client.setBlocked(wait != Wait.CLIENT, loan != null);
  }

  private void carryOut(Command command, long now) {
    if (command instanceof Command.Borrow borrow) {
      destination = borrow.destination();
      needs = borrow.needs();
      borrowedAt = now;
      lastWrite.pending = destination.mayWrite() && machine.isGreeted();
      request(destination, needs, now);
    } else if (command instanceof Command.Release release) {
      release(release, now);
    } else if (command instanceof Command.Keep) {
      requireNonNull(loan).suspend();
    } else if (command instanceof Command.Resume) {
      lastWrite.pending = true;
      request(Destination.PRIMARY, null, now);
    } else if (command instanceof Command.RefreshCatalog refresh) {
      poolView
          .refreshCatalog(refresh.shard())
          .thenAccept(read -> later(() -> machine.catalogRefreshed(read)));
    } else if (command instanceof Command.AwaitCatalog) {
      awaitCatalogs();
    } else if (command instanceof Command.EndEpoch end) {
      poolCommands.endEpoch(end.shard()).thenRun(() -> later(machine::epochEnded));
    } else if (command instanceof Command.Withdraw) {
      withdraw(now);
    } else if (command instanceof Command.SendCancel) {
      sendCancel(requireNonNull(loan));
    } else if (command instanceof Command.Subscribe subscribe) {
      subscribe(subscribe.channels());
    } else if (command instanceof Command.Unsubscribe unsubscribe) {
      pool.listener.unsubscribe(this, unsubscribe.channels());
    } else if (command instanceof Command.Wake wake) {
      client
          .channel
          .eventLoop()
          .schedule(() -> tick(System.nanoTime()), wake.afterMs(), MILLISECONDS);
    } else {
      close(((Command.Close) command).error());
    }
  }

  private void close(@Nullable PgError error) {
    boolean loginFailed = error != null && !machine.isGreeted();
    if (error != null && loginFailed) {
      LoginFailures.Reason reason = LoginFailures.Reason.of(error);
      boolean ours =
          reason == LoginFailures.Reason.LIMIT || reason == LoginFailures.Reason.UNAVAILABLE;
      if (pool.backends.isMistyped()) {
        registry.loginFailures.count(LoginFailures.Reason.DATABASE);
      } else {
        pool.stats.loginFailures.count(ours ? reason : LoginFailures.Reason.SERVER);
      }
      registry
          .threads
          .journal()
          .note(ClientEvents.loginFailed(activity.user(), activity.address(), pool.name(), error));
    }
    rules.noteDone(false);
    pool.dismiss(user);
    registry.sessions.remove(activity, loginFailed ? null : error);
    client.close();
  }

  private void awaitCatalogs() {
    pool.noteUse();
    CompletableFuture<Void> asked = poolView.catalogs();
    catalogs = asked;
    asked.thenRun(
        () ->
            later(
                () -> {
                  if (catalogs == asked) {
                    catalogs = null;
                    machine.catalogArrived();
                  }
                }));
  }

  private void request(Destination destination, @Nullable ServerNeeds needs, long now) {
    // Any backend can greet, so a client can log in while there is no primary.
    ServerRole role =
        machine.isGreeted() || pool.backends.primary(0) != null
            ? destination.role()
            : ServerRole.ANY;
    claim =
        new Claim(
            this,
            client.loop,
            machine.state().tenure(),
            machine.state().settings(),
            destination.shard(),
            role,
            loan,
            now);
    claim.needs = needs;
    if (machine.routing().takeArrival()) {
      lastWrite.note();
    }
    claim.wroteAt = lastWrite.neededBy(role);
    activity.waitingSince = now;
    Loan atOnce = pool.request(user, claim);
    if (atOnce != null) {
      accept(atOnce, now);
    }
  }

  @Override
  public void granted(Loan granted) {
    accept(granted, System.nanoTime());
  }

  private void accept(Loan granted, long now) {
    claim = null;
    recheck = granted == loan ? null : admission.take(granted, machine.state(), borrowedAt, now);
    if (recheck != null) {
      claimAfter(recheck);
    } else if (granted == loan && isOutOfService(granted)) {
      machine.recallServer(true);
    } else {
      ServerConnection server = granted.server();
      BackendDatabase backend = granted.backend();
      loan = granted;
      server.lendTo(this);
      recorder.lent(server, now);
      try {
        machine.granted(
            new BorrowedServer(
                server.state,
                server.in,
                server.out,
                server.pid(),
                backend.name(),
                backend.config().shard(),
                backend.isPrimary()),
            now);
      } catch (RuntimeException bug) {
        fail(bug);
      }
    }
    drive(now);
  }

  private void claimAfter(CompletableFuture<Void> awaited) {
    awaited.whenComplete(
        (done, refusal) -> {
          if (recheck == awaited) {
            recheck = null;
            if (refusal == null) {
              report(() -> request(destination, needs, System.nanoTime()));
            } else {
              refused(PgException.errorOf(refusal).asFatal());
            }
          }
        });
  }

  @Override
  public void refused(PgError error) {
    long now = System.nanoTime();
    claim = null;
    activity.lend(activity.server(), now);
    report(() -> machine.refused(error));
  }

  private void withdraw(long now) {
    catalogs = null;
    recheck = null;
    if (claim != null) {
      pool.withdraw(claim);
      activity.lend(activity.server(), now);
    }
    claim = null;
  }

  private void release(Command.Release release, long now) {
    Loan ended = requireNonNull(loan);
    loan = null;
    if (lastWrite.pending && ended.backend().isPrimary()) {
      lastWrite.note();
    }
    recorder.released(machine.isClosed() ? PgError.CONNECTION_FAILURE : null, now);
    if (release.cancel() && ended.server().channel.isActive()) {
      ended.server().cancel();
    }
    ended.end(release.disposal(), release.rollback(), now);
  }

  private void sendCancel(Loan on) {
    cancelling = on.server().cancel();
    cancelling.thenRunAsync(
        () -> {
          if (loan == on) {
            report(() -> machine.cancelSettled(on.server().isUsable()));
          }
        },
        client.channel.eventLoop());
  }

  private void subscribe(Set<String> channels) {
    pool.listener
        .subscribe(this, channels)
        .whenCompleteAsync(
            (done, failure) -> {
              if (failure instanceof SharedListener.NoRoom) {
                end(PgException.errorOf(failure).asFatal());
              } else {
                report(() -> machine.subscribed(failure == null));
              }
            },
            client.channel.eventLoop());
  }

  @Override
  public void notified(Notifications notifications) {
    if (mailbox.add(notifications)) {
      client
          .channel
          .eventLoop()
          .execute(() -> mailbox.takeAll().forEach(each -> report(() -> machine.notified(each))));
    }
  }

  @Override
  public void interrupted() {
    later(machine::listenerLost);
  }

  /** For events from another thread, or from inside a channel's own sending. */
  private void later(Runnable event) {
    client.channel.eventLoop().execute(() -> report(event));
  }

  @Override
  public void clientSpoke() {
    drive();
  }

  @Override
  public void serverSpoke() {
    drive();
  }

  @Override
  public void clientWritable() {
    later(() -> {});
  }

  @Override
  public void serverWritable() {
    later(() -> {});
  }

  @Override
  public void serverClosed() {
    report(() -> machine.serverLost(requireNonNull(loan).server().lost()));
  }

  @Override
  public void clientGone() {
    long now = System.nanoTime();
    // What an edge's client has sent behind its login may still run.
    if (!admitting) {
      report(() -> machine.clientClosed(now), now);
    }
  }

  @Override
  public boolean readsAfterClose() {
    return true;
  }

  @Override
  public void tick(long now) {
    if (loan != null && loan.isRunning()) {
      rules.yieldIfWanted(loan, now);
    }
    report(() -> machine.tick(now), now);
  }

  @Override
  public String application() {
    return activity.applicationName();
  }

  @Override
  public void turnAnswered(@Nullable PgError refusal, long waitedNanos) {
    recorder.waitedForTurn(waitedNanos, loan != null && loan.isRunning());
    report(() -> machine.turnAnswered(refusal));
  }

  @Override
  public CompletableFuture<?> cancel() {
    report(machine::cancelRequested);
    return cancelling;
  }

  @Override
  public void review() {
    rules.review(loan == null ? null : recorder.running());
    drive();
  }

  @Override
  public void failed(PgError error, Outbox out) {
    end(error);
  }

  @Override
  public void end(@Nullable PgError error) {
    machine.end(error);
    drive();
  }
}
