package dev.pgquiver.admin.store;

import org.jspecify.annotations.Nullable;

/**
 * All pools together, over the two seconds or the minute that end at a Unix time. A minute has the
 * counts of its busiest moment. Percentiles are null where no query ran.
 */
public record Sample(
    long time,
    double queriesPerSecond,
    @Nullable Double p50Ms,
    @Nullable Double p99Ms,
    int waiting,
    int busyServers,
    int idleServers,
    int clients) {}
