package dev.pgquiver.client.dial;

import dev.pgquiver.memory.MemoryBudget;
import dev.pgquiver.transport.QuicDialer;
import io.netty.channel.EventLoop;

/**
 * What all addresses and connections of one loop share. {@code identity} is empty if the edge has
 * none.
 */
record DialContext(
    EventLoop loop,
    QuicDialer quic,
    MemoryBudget budget,
    byte[] identity,
    TcpFallback fallback,
    DialCounters counters,
    DialEvents events) {}
