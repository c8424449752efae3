package dev.pgquiver.edge.dial;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;

/** The totals for monitoring that dialing keeps. */
public record DialCounters(
    AtomicInteger connections, AtomicInteger fallbackSessions, LongAdder unreachable) {}
