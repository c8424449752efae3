package dev.pgquiver.appliance.frontend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.transport.Outbox;
import io.netty.channel.EventLoop;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One connection's leave to answer from what it has learnt. Confined to that connection's loop. */
final class EdgeEpoch {
  /** The ids of the pools that it has served. Any thread may use this. */
  final Set<Long> pools = ConcurrentHashMap.newKeySet();

  private final EventLoop loop;

  /** By the number of the message that they wait for the edge to confirm. */
  private final NavigableMap<Long, CompletableFuture<Boolean>> waiting = new TreeMap<>();

  private @Nullable Outbox control;
  private boolean endMissed;
  private long until = System.nanoTime();
  private long told;
  private long confirmed;

  EdgeEpoch(EventLoop loop) {
    this.loop = loop;
  }

  void attach(Outbox out) {
    control = out;
    if (endMissed) {
      tell(out);
    }
  }

  void renew(Outbox out) {
    attach(out);
    until = System.nanoTime() + MILLISECONDS.toNanos(EdgeProtocol.LEASE_MS);
    Wire.empty(out.buffer(), EdgeProtocol.LEASE);
  }

  void noteConfirmed() {
    confirmed = Math.min(told, confirmed + 1);
    release(confirmed);
  }

  /** Any thread may call this. It completes when the edge can use nothing that it had learnt. */
  CompletableFuture<Boolean> endEpoch() {
    CompletableFuture<Boolean> ended = new CompletableFuture<>();
    loop.execute(() -> endEpoch(ended));
    return ended;
  }

  private void endEpoch(CompletableFuture<Boolean> ended) {
    long left = until - System.nanoTime();
    // A later lease is granted behind this message, or not at all.
    if (control != null && control.isWritable()) {
      tell(control);
      control.flush();
    } else {
      endMissed = true;
    }
    long number = told;
    if (left <= 0) {
      ended.complete(true);
    } else if (endMissed) {
      loop.schedule(() -> ended.complete(true), left, NANOSECONDS);
    } else {
      waiting.put(number, ended);
      loop.schedule(() -> release(number), left, NANOSECONDS);
    }
  }

  private void tell(Outbox out) {
    endMissed = false;
    told++;
    Wire.empty(out.buffer(), EdgeProtocol.END_EPOCH);
  }

  private void release(long number) {
    while (!waiting.isEmpty() && waiting.firstKey() <= number) {
      waiting.pollFirstEntry().getValue().complete(true);
    }
  }
}
