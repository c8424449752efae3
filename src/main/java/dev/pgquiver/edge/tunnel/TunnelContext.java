package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.readcache.ReadCache;
import dev.pgquiver.core.sql.SqlCache;

/** What the tunnels of one thread share. */
public record TunnelContext(
    LoginCache logins,
    SqlCache sqlCache,
    ReplyCache replyCache,
    ReadCache readCache,
    TunnelCounters counters) {}
