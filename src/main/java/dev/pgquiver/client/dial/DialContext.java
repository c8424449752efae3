package dev.pgquiver.client.dial;

import dev.pgquiver.memory.MemoryBudget;
import dev.pgquiver.transport.QuicDialer;
import io.netty.channel.EventLoop;

/** What all addresses and connections of one loop share. */
record DialContext(
    EventLoop loop,
    QuicDialer quic,
    MemoryBudget budget,
    TcpFallback fallback,
    DialCounters counters,
    DialEvents events) {}
