package dev.pgquiver.appliance.feed;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.readcache.News;
import dev.pgquiver.core.readcache.NewsRequest;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import io.netty.channel.EventLoop;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Gives one edge's connection the marks and the news of its pools' feeds. Confined to that
 * connection's loop.
 */
public final class FeedWatches {
  private final EventLoop loop;
  private final Map<String, Watch> watches = new HashMap<>(0);
  private @Nullable Outbox control;

  public FeedWatches(EventLoop loop) {
    this.loop = loop;
  }

  /** Writes a Mark message, and sees to it that its barrier runs and is reported. */
  public void mark(ChangeFeed feed, ByteBuf out) {
    Watch watch = watches.computeIfAbsent(feed.pool, name -> new Watch(feed));
    if (watch.feed != feed) {
      watch.end();
      watch = new Watch(feed);
      watches.put(feed.pool, watch);
    }
    long barrier = FeedDemand.nextBarrier();
    watch.marked = barrier;
    feed.requestBarrier();
    int start = Wire.begin(out, EdgeProtocol.MARK);
    Wire.writeText(out, feed.pool);
    Wire.end(out.writeLong(barrier), start);
  }

  /** Only a connection that has had a pool's marks gets its news. */
  public void request(NewsRequest request, Outbox out) {
    control = out;
    Watch watch = watches.get(request.pool());
    if (watch != null) {
      watch.renew(request);
    }
  }

  public void close() {
    watches.values().forEach(Watch::end);
  }

  private final class Watch implements FeedDemand.Watcher {
    final ChangeFeed feed;
    volatile long marked;
    private volatile long toldBarrier;
    private final AtomicBoolean due = new AtomicBoolean();
    private @Nullable NewsRequest request;
    private long receivedAt;
    private long toldPosition;
    private String toldOrigin = "";

    Watch(ChangeFeed feed) {
      this.feed = feed;
    }

    void renew(NewsRequest next) {
      request = next;
      receivedAt = System.nanoTime();
      // The edge may have passed over some news, or have had more from another appliance.
      toldPosition = next.position();
      feed.noteHolding(next, receivedAt);
      if (feed.demand.watchers.add(this)) {
        feed.doubtCatalog();
      }
      tell();
    }

    @Override
    public void newsArrived(boolean urgent) {
      if ((urgent || marked > toldBarrier) && !loop.isShuttingDown() && !due.getAndSet(true)) {
        loop.execute(this::tell);
      }
    }

    private void tell() {
      due.set(false);
      if (request == null || System.nanoTime() - receivedAt > FeedDemand.LEASE_NANOS) {
        end();
        return;
      }
      News news = feed.news(request, receivedAt, toldPosition);
      if (control == null || !control.isWritable() || (news == null && toldOrigin.isEmpty())) {
        return;
      }
      news = news == null ? News.lost(feed.pool) : news;
      news.write(control.buffer());
      control.flush();
      toldBarrier = news.barrier();
      toldPosition = news.to();
      toldOrigin = news.origin();
    }

    void end() {
      request = null;
      feed.demand.watchers.remove(this);
    }
  }
}
