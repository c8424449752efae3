package dev.pgquiver.appliance.fleet;

import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.netty.channel.ConnectTimeoutException;
import java.net.ConnectException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Another appliance, and what is known of whether it lives. Any thread may use it. */
final class Peer {
  static final long SILENT_NANOS = SECONDS.toNanos(3);
  private static final long REFUSING_NANOS = SECONDS.toNanos(5);

  /** An answer, and when its question left. */
  record Heard(Heartbeat beat, long askedAt) {}

  private final PeerLink.Context context;
  private volatile Member member;
  private volatile PeerLink link;
  private volatile @Nullable Heard heard;
  private volatile long heardAt = System.nanoTime();
  private volatile long calledAt = heardAt;
  private volatile @Nullable String problem;
  private volatile boolean dead;
  private boolean refusing;
  private long refusingSince;

  /** Set while a heartbeat is on its way, or while this appliance fetches what the other has. */
  final AtomicBoolean asking = new AtomicBoolean();

  final AtomicBoolean catchingUp = new AtomicBoolean();

  /** Whether the journal has been told that it is silent. Confined to the heartbeats' thread. */
  boolean reportedSilent;

  Peer(PeerLink.Context context, Member member) {
    this.context = context;
    this.member = member;
    this.link = new PeerLink(context, member.address());
  }

  Member member() {
    return member;
  }

  String name() {
    return member.name();
  }

  PeerLink link() {
    return link;
  }

  /** Null until it has answered a heartbeat in its present run. */
  @Nullable Heard heard() {
    return heard;
  }

  /** An answer to a heartbeat of its own renews its lease, even if it cannot be called. */
  long lastContactAt() {
    return calledAt - heardAt > 0 ? calledAt : heardAt;
  }

  boolean isSilent() {
    return problem != null || System.nanoTime() - heardAt > SILENT_NANOS;
  }

  /** Whether a call would only wait. One that is refused fails at once, and so may be tried. */
  synchronized boolean isNotWorthCalling() {
    return System.nanoTime() - heardAt > SILENT_NANOS && !refusing;
  }

  /** Why it is silent. */
  String problem() {
    return requireNonNullElse(problem, "it does not answer");
  }

  /** Whether it is taken to have stopped, as opposed to being out of this appliance's reach. */
  boolean isDead() {
    return dead;
  }

  synchronized void update(Member news) {
    boolean restarted = !news.startedAt().equals(member.startedAt());
    if (!news.address().equals(member.address())) {
      link.reset("it has moved");
      link = new PeerLink(context, news.address());
    }
    if (restarted || (member.left() && !news.left())) {
      heard = null;
      heardAt = System.nanoTime();
      problem = null;
      dead = false;
      refusing = false;
    }
    member = news;
  }

  synchronized void noteAnswer(Heartbeat beat, long askedAt) {
    update(beat.from());
    heard = new Heard(beat, askedAt);
    heardAt = System.nanoTime();
    problem = null;
    dead = false;
    refusing = false;
  }

  /** It has sent a heartbeat of its own, so it lives, whether or not it can be called. */
  void noteCalling() {
    calledAt = System.nanoTime();
    dead = false;
  }

  synchronized void noteFailure(Throwable cause) {
    boolean refused =
        cause instanceof ConnectException && !(cause instanceof ConnectTimeoutException);
    refusingSince = refusing ? refusingSince : System.nanoTime();
    refusing = refused;
    problem =
        refused
            ? "nothing listens at its address"
            : cause instanceof TimeoutException || cause.getMessage() == null
                ? "it does not answer"
                : cause.getMessage();
  }

  /**
   * Decides whether a silent one is dead.
   *
   * @param beatsInStore whether it still writes to the store; null while that cannot be seen
   */
  synchronized void judge(@Nullable Boolean beatsInStore) {
    if (System.nanoTime() - calledAt < SILENT_NANOS) {
      dead = false;
    } else if (beatsInStore != null) {
      dead = isSilent() && !beatsInStore;
    } else if (refusing && System.nanoTime() - refusingSince > REFUSING_NANOS) {
      dead = true;
    }
  }
}
