package dev.pgquiver.appliance.fleet;

import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.appliance.backend.DatabaseServers;
import dev.pgquiver.appliance.backend.FleetLease;
import dev.pgquiver.appliance.frontend.Directory;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.rules.RuleBook;
import dev.pgquiver.transport.Faults;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/** Asks each other appliance twice a second how it stands, and draws the conclusions. */
final class Heartbeats implements AutoCloseable {
  private static final long TICK_MS = 100;
  private static final int TICKS_PER_BEAT = 5;

  /** Shorter than the time for which another appliance's DDL waits for one that is silent. */
  private static final long LEASE_NANOS = MILLISECONDS.toNanos(2_500);

  private static final long CATCH_UP_MS = 2_500;

  private static final Call<Heartbeat, Heartbeat> BEAT =
      Call.of("heartbeat", Heartbeat.class, Heartbeat.class)
          .within(Duration.ofNanos(Peer.SILENT_NANOS));
  private static final Call<Member, Boolean> LEAVE =
      Call.of("leave", Member.class, Boolean.class).within(Duration.ofSeconds(1));

  /** What the store has last shown: the appliances that still write to it. */
  private record Testimony(Set<String> beating, long at) {}

  private final Map<String, Replicated> replicated;
  private final ScheduledExecutorService ticker =
      Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("pgquiver-fleet", true));
  private final Peers peers;
  private final InvalidationRelay invalidations;
  private final BudgetShares budgets;
  private final FleetLease lease;
  private final Directory directory;
  private final Journal journal;
  private volatile @Nullable Testimony testimony;

  // Confined to the ticker, once that has started.
  private long tickedAt;
  private long inTouchUntil;
  private boolean inTouch;
  private int ticks;

  Heartbeats(
      Peers peers,
      CallServer server,
      Map<String, Replicated> replicated,
      DatabaseServers servers,
      RuleBook rules,
      Directory directory,
      Journal journal) {
    this.peers = peers;
    this.replicated = replicated;
    this.lease = servers.lease;
    this.directory = directory;
    this.journal = journal;
    this.invalidations = new InvalidationRelay(peers, server, servers.invalidations, directory);
    this.budgets = new BudgetShares(servers, rules, peers);
    servers.invalidations.relayTo(invalidations);
    servers.shareWith(budgets);
    rules.shareWith(budgets);
    server.serve(
        BEAT,
        beat -> {
          peers.meet(beat.from()).noteCalling();
          return own();
        });
    server.serve(
        LEAVE,
        member -> {
          peers.meet(member);
          return true;
        });
  }

  private Heartbeat own() {
    Map<String, String> marks = new HashMap<>();
    replicated.forEach((name, thing) -> marks.put(name, thing.mark()));
    return new Heartbeat(
        peers.self(),
        peers.everKnown().stream().map(Peer::member).toList(),
        invalidations.sent(),
        budgets.claims(),
        marks);
  }

  /** Returns whether any other appliance has answered, after taking what is newer from it. */
  boolean start() {
    catchUp();
    tickedAt = System.nanoTime();
    inTouchUntil = tickedAt;
    tick();
    ticker.scheduleWithFixedDelay(Faults.guarded(this::tick), TICK_MS, TICK_MS, MILLISECONDS);
    return peers.present().stream().anyMatch(peer -> peer.heard() != null);
  }

  private void catchUp() {
    CompletableFuture.allOf(
            peers.everKnown().stream().map(this::beat).toArray(CompletableFuture<?>[]::new))
        .completeOnTimeout(null, CATCH_UP_MS, MILLISECONDS)
        .join();
  }

  void noteBeatingInStore(Set<String> names) {
    testimony = new Testimony(names, System.nanoTime());
  }

  private void tick() {
    boolean stoodStill = System.nanoTime() - tickedAt > LEASE_NANOS;
    if (stoodStill) {
      catchUp();
    }
    List<Peer> present = peers.present();
    boolean due = ++ticks % TICKS_PER_BEAT == 0;
    for (Peer peer : present) {
      judge(peer);
      if ((due || peer.heard() == null && !peer.isSilent())
          && peer.asking.compareAndSet(false, true)) {
        beat(peer);
      }
    }
    budgets.tick();
    tickedAt = System.nanoTime();
    renewLease(present, stoodStill);
    if (stoodStill) {
      directory.pools().forEach(Pool::routeAgain);
    }
  }

  private void judge(Peer peer) {
    Testimony store = testimony;
    boolean fresh = store != null && System.nanoTime() - store.at < Peer.SILENT_NANOS;
    peer.judge(store != null && fresh ? store.beating.contains(peer.name()) : null);
    if (peer.isSilent() != peer.reportedSilent) {
      peer.reportedSilent = !peer.reportedSilent;
      journal.note(
          new Event(
              Event.POOLER,
              null,
              peer.reportedSilent ? "appliance.fail" : "appliance.recover",
              null,
              "appliance " + peer.name(),
              peer.reportedSilent ? Event.Outcome.FAILED : Event.Outcome.OK,
              peer.reportedSilent ? peer.problem() : null));
    }
  }

  /** What was learnt while DDL could go unheard is forgotten, when that begins and when it ends. */
  private void renewLease(List<Peer> present, boolean stoodStill) {
    long until = tickedAt + LEASE_NANOS;
    for (Peer peer : present) {
      Peer.Heard heard = peer.heard();
      long own = heard == null ? tickedAt : heard.askedAt() + LEASE_NANOS;
      until = peer.isDead() || own - until > 0 ? until : own;
    }
    boolean lapsed = stoodStill || tickedAt - inTouchUntil >= 0;
    boolean holds = until - tickedAt > 0;
    long awake = tickedAt + Peer.SILENT_NANOS;
    if (holds ? lapsed : inTouch) {
      lease.extend(tickedAt, awake);
      invalidations.forgetEverything();
    }
    inTouch = holds;
    inTouchUntil = until;
    lease.extend(until, awake);
  }

  private CompletableFuture<?> beat(Peer peer) {
    long askedAt = System.nanoTime();
    return peers
        .tryCalling(peer, BEAT, own())
        .whenComplete(
            (answer, failure) -> {
              if (answer == null) {
                noteFailure(peer, requireNonNullElse(failure.getCause(), failure));
              } else {
                invalidations.compare(answer);
                peer.noteAnswer(answer, askedAt);
                answer.members().forEach(peers::hearOf);
              }
              peer.asking.set(false);
            })
        .thenAccept(answer -> fetchNews(peer, answer))
        .exceptionally(failure -> null);
  }

  private static void noteFailure(Peer peer, Throwable cause) {
    peer.noteFailure(cause);
    // The calls that wait for it end too.
    if (cause instanceof TimeoutException) {
      peer.link().reset(peer.problem());
    }
  }

  private void fetchNews(Peer peer, Heartbeat answer) {
    if (!peer.catchingUp.compareAndSet(false, true)) {
      return;
    }
    try {
      replicated.forEach(
          (name, thing) -> {
            String theirs = answer.marks().get(name);
            if (theirs != null && !theirs.equals(thing.mark())) {
              thing.catchUp(peer.name(), theirs);
            }
          });
    } finally {
      peer.catchingUp.set(false);
    }
  }

  /** Tells the others that this appliance has gone. */
  void leave() {
    close();
    peers.callAll(LEAVE, peers.self().leaving()).join();
  }

  @Override
  public void close() {
    ticker.shutdownNow();
  }
}
