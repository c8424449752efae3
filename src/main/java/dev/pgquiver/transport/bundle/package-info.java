/** Packs the small messages of many sessions into one QUIC packet. */
@NullMarked
package dev.pgquiver.transport.bundle;

import org.jspecify.annotations.NullMarked;
