package dev.pgquiver.appliance.pool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.state.Settings;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * What a backend last said to a login with one set of startup parameters. Each time here is that at
 * which a login began. Any thread may use it.
 */
final class LoginCheck {
  /** A refused login is tried again at most this often. */
  private static final long REFUSED_PAUSE_NANOS = MILLISECONDS.toNanos(250);

  /** Lets a connection that has made way leave the server. */
  private static final long UNANSWERED_PAUSE_NANOS = MILLISECONDS.toNanos(50);

  /** After a login that got no answer, new clients do not wait for another for so long. */
  private static final long FUTILE_NANOS = SECONDS.toNanos(1);

  /** The latest login has got this answer. */
  private enum Outcome {
    NONE,
    ACCEPTED,
    REFUSED,
    /** The server, the role or the database has no connection to spare. */
    FULL,
    UNANSWERED
  }

  final Settings parameters;
  private Outcome outcome = Outcome.NONE;
  private long endedAt;
  private boolean accepted;
  private long acceptedAt;
  private long refusedAt;
  private @Nullable PgError refusal;
  private @Nullable PgError failure;
  private @Nullable CompletableFuture<Void> running;
  private volatile @Nullable LoginState state;

  LoginCheck(Settings parameters) {
    this.parameters = parameters;
  }

  /** What the latest accepted login has left. */
  @Nullable LoginState state() {
    return state;
  }

  /** Why the latest login was neither accepted nor refused. */
  synchronized @Nullable PgError failure() {
    return failure;
  }

  /**
   * Whether a client that came at {@code since} may go on. Throws if the server has refused since.
   *
   * @param notBefore older logins do not count
   */
  synchronized boolean vouches(long notBefore, long since) {
    // A refusal voids earlier logins, but not for a client that came before it.
    boolean voided = refusal != null && refusedAt - acceptedAt > 0 && since - refusedAt > 0;
    if (accepted && acceptedAt - notBefore >= 0 && !voided) {
      return true;
    }
    if (refusal != null && refusedAt - since >= 0) {
      throw new PgException(refusal.asFatal());
    }
    return false;
  }

  synchronized boolean isOlderThan(long time) {
    return !accepted || acceptedAt - time < 0;
  }

  synchronized boolean isFutile(long now) {
    return failure != null && now - endedAt < FUTILE_NANOS;
  }

  /** Whether a pooled connection must make way for the next login. It says so once. */
  synchronized boolean takeWantOfRoom() {
    boolean full = outcome == Outcome.FULL;
    outcome = full ? Outcome.UNANSWERED : outcome;
    return full;
  }

  /** Whether a later login has been accepted. */
  synchronized boolean isSuperseded(long began) {
    return accepted && began - acceptedAt < 0;
  }

  synchronized void noteAccepted(long began, @Nullable LoginState found) {
    if (!isSuperseded(began)) {
      accepted = true;
      acceptedAt = began;
      state = found == null ? state : found;
      end(Outcome.ACCEPTED, null);
    }
  }

  /** Returns whether the login before it was accepted. */
  synchronized boolean noteRefused(long began, PgError error) {
    boolean news = accepted && (refusal == null || acceptedAt - refusedAt > 0);
    refusedAt = refusal == null || began - refusedAt > 0 ? began : refusedAt;
    refusal = error;
    end(Outcome.REFUSED, null);
    return news;
  }

  synchronized void noteUnanswered(PgError error, boolean full) {
    end(full ? Outcome.FULL : Outcome.UNANSWERED, error);
  }

  private void end(Outcome found, @Nullable PgError error) {
    outcome = found;
    failure = error;
    endedAt = System.nanoTime();
  }

  /** How long the next login must wait. */
  synchronized long pauseNanos(long now) {
    return switch (outcome) {
      case NONE, ACCEPTED -> 0;
      case REFUSED -> Math.max(0, endedAt + REFUSED_PAUSE_NANOS - now);
      case FULL, UNANSWERED -> UNANSWERED_PAUSE_NANOS;
    };
  }

  /** Joins the login that is under way, or has {@code start} make one and complete the result. */
  synchronized CompletableFuture<Void> join(Consumer<CompletableFuture<Void>> start) {
    if (running == null || running.isDone()) {
      running = new CompletableFuture<>();
      start.accept(running);
    }
    return running;
  }
}
