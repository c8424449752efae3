/** Finds each client a stream to an appliance: over QUIC, in early data, or over TCP. */
@NullMarked
package dev.pgquiver.client.dial;

import org.jspecify.annotations.NullMarked;
