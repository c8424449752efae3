package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.feed.ChangeFeed;
import dev.pgquiver.appliance.feed.FeedWatches;
import dev.pgquiver.appliance.pool.Admission;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.readcache.ReadMap;
import dev.pgquiver.core.readcache.Stamp;
import dev.pgquiver.core.session.CacheAccess;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.Settings;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The feeds that one session of an edge has to do with. Confined to its loop. */
final class SessionFeeds implements CacheAccess {
  private final Directory directory;
  private final Pool pool;
  private final Admission admission;
  private final SessionRules rules;
  private final FeedWatches watches;
  private List<Pool> cachedPools = List.of();
  private List<ChangeFeed> affected = List.of();

  private SessionFeeds(
      Directory directory,
      Pool pool,
      Admission admission,
      SessionRules rules,
      FeedWatches watches) {
    this.rules = rules;
    this.directory = directory;
    this.pool = pool;
    this.admission = admission;
    this.watches = watches;
  }

  static CacheAccess of(
      ClientConnection client,
      Directory directory,
      Pool pool,
      Admission admission,
      SessionRules rules) {
    // Over TCP no news can follow, so its edge waits for that of another connection.
    return client.edgeHasCache
        ? new SessionFeeds(
            directory,
            pool,
            admission,
            rules,
            client.link != null ? client.link.watches : new FeedWatches(client.channel.eventLoop()))
        : NONE;
  }

  @Override
  public boolean isOn() {
    return pool.feed() != null;
  }

  @Override
  public void mark(Outlet out, boolean ofDdl) {
    List<Pool> current = directory.cachedPools();
    if (current != cachedPools) {
      cachedPools = current;
      affected =
          current.stream()
              .flatMap(each -> Stream.ofNullable(each.feed()))
              .filter(feed -> feed.isAffectedBy(pool.backends.all()))
              .toList();
    }
    for (int i = 0; i < affected.size(); i++) {
      if (ofDdl) {
        affected.get(i).doubtCatalog();
      }
      watches.mark(affected.get(i), out.buffer());
    }
  }

  @Override
  public String defaults(Settings settings) {
    return isOn() ? admission.defaultsForCache(settings) : "";
  }

  @Override
  public boolean isBarred() {
    return rules.deniesItAlone(false);
  }

  @Override
  public boolean barsLikeSessions() {
    return rules.deniesItAlone(true);
  }

  @Override
  public ReadMap.Verdict verdictOn(Sql sql) {
    ChangeFeed feed = pool.feed();
    return feed == null ? ReadMap.Verdict.UNKNOWN : feed.verdictOn(sql);
  }

  @Override
  public @Nullable Stamp stamp(Sql sql, ServerState server, long now) {
    ChangeFeed feed = pool.feed();
    return feed == null ? null : feed.stamp(sql, server.origin(), now);
  }
}
