package dev.pgquiver.core.readcache;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.HashMap;
import java.util.Map;

/**
 * The marks and the news that come through one connection to an appliance. Confined to its loop.
 */
public final class NewsChannel {
  private static final long ASKING_NANOS = SECONDS.toNanos(1);

  private static final class Watch {
    final Freshness.Source source = new Freshness.Source();
    final PoolCache pool;
    long askedAt;

    Watch(PoolCache pool, long now) {
      this.pool = pool;
      this.askedAt = now - ASKING_NANOS;
    }
  }

  private final ReadCache cache;
  private final Map<String, Watch> watches = new HashMap<>(0);

  public NewsChannel(ReadCache cache) {
    this.cache = cache;
  }

  /** Whether its appliance is known to have a cache for this pool. */
  public boolean serves(String pool) {
    return watches.containsKey(pool);
  }

  /** Reads the body of a Mark message. */
  public void noteMark(ByteBuf body, long now) {
    String name = Wire.readText(body);
    Watch watch = watches.get(name);
    PoolCache pool = watch != null ? watch.pool : cache.pool(name);
    if (pool != null) {
      watch = watches.computeIfAbsent(name, key -> new Watch(pool, now));
      pool.freshness.noteMark(watch.source, Wire.readLong(body), now);
    }
  }

  public void noteStamp(String pool, Stamp stamp) {
    Watch watch = watches.get(pool);
    if (watch != null) {
      watch.pool.freshness.noteEmptied(watch.source, stamp.emptied());
    }
  }

  /** Reads the body of a News message. */
  public void noteNews(ByteBuf body, long now) {
    News news = News.read(body);
    Watch watch = watches.get(news.pool());
    if (watch != null) {
      watch.pool.freshness.noteNews(watch.source, news, now);
    }
  }

  /** Writes the requests that are due on the control stream. */
  public void ask(Outlet control, long now) {
    watches.forEach(
        (name, watch) -> {
          if (now - watch.askedAt >= ASKING_NANOS) {
            long bytes = watch.pool.sweep(now);
            if (watch.pool.isWanted(now) && control.isWritable()) {
              watch.askedAt = now;
              new NewsRequest(name, now, watch.pool.freshness.position(), cache.id, bytes)
                  .write(control.buffer());
            }
          }
        });
  }
}
