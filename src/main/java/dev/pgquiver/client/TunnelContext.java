package dev.pgquiver.client;

import dev.pgquiver.shortcut.Facts;
import dev.pgquiver.sql.SqlCache;

/** What the tunnels of one thread share. */
public record TunnelContext(
    LoginCache logins, SqlCache sqlCache, Facts facts, TunnelCounters counters) {}
