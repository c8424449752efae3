package dev.pgquiver.appliance.invalidation;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;

/** Carries each {@link Invalidation} to all that remember something. Any thread may publish. */
public final class Invalidations {
  /** It is called on the publisher's thread, and must not wait. */
  public interface Subscriber {
    /** The result completes when the publisher may rely on the invalidation. */
    CompletableFuture<Void> invalidate(Invalidation event);
  }

  private final List<Subscriber> subscribers = new CopyOnWriteArrayList<>();

  private volatile Subscriber fleet = event -> CompletableFuture.completedFuture(null);

  /** The other appliances get what this one's sessions have caused. */
  public void relayTo(Subscriber others) {
    fleet = others;
  }

  /** Subscribers are called in the order in which they subscribed. */
  public void subscribe(Subscriber subscriber) {
    subscribers.add(subscriber);
  }

  /** The result completes, on any thread, when every subscriber's has. */
  public CompletableFuture<Void> publish(Invalidation event) {
    CompletableFuture<Void> here = publishHere(event);
    return event.cause().isSeenByOneAppliance()
        ? CompletableFuture.allOf(here, fleet.invalidate(event))
        : here;
  }

  /** The same for this appliance alone. */
  public CompletableFuture<Void> publishHere(Invalidation event) {
    List<CompletableFuture<Void>> results = new ArrayList<>();
    for (Subscriber subscriber : subscribers) {
      results.add(subscriber.invalidate(event));
    }
    return CompletableFuture.allOf(results.toArray(CompletableFuture<?>[]::new));
  }
}
