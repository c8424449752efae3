package dev.pgquiver.pool;

import dev.pgquiver.config.Timeouts;

/** What bounds the connections of one login to one backend, as docs/configuration.md names it. */
record LaneLimits(int size, int minSize, int reserveSize, Timeouts timeouts) {}
