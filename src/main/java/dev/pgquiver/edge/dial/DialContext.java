package dev.pgquiver.edge.dial;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.readcache.ReadCache;
import dev.pgquiver.transport.quic.QuicDialer;
import io.netty.channel.EventLoop;

/**
 * What all addresses and connections of one loop share. {@code introduction} is the messages with
 * which the edge says which it is.
 */
record DialContext(
    EventLoop loop,
    QuicDialer quic,
    MemoryBudget budget,
    byte[] introduction,
    TcpFallback fallback,
    DialCounters counters,
    DialEvents events,
    ReadCache readCache) {}
