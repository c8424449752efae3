package dev.pgquiver.appliance.pool;

import dev.pgquiver.core.config.Timeouts;

/** What bounds the connections of one login to one backend, as docs/configuration.md names it. */
record LaneLimits(int size, int minSize, int reserveSize, Timeouts timeouts) {}
