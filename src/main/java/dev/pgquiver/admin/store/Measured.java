package dev.pgquiver.admin.store;

import dev.pgquiver.appliance.usage.Spread;
import org.jspecify.annotations.Nullable;

/**
 * One appliance's sample, with what it takes to add others' to it.
 *
 * @param seconds the span that it covers
 * @param durations null for a minute that an earlier release has stored
 */
public record Measured(Sample sample, int seconds, Spread.@Nullable Counts durations) {}
