/** What all transports share: event loops, and a stream of bytes to one peer. */
@NullMarked
package dev.pgquiver.transport;

import org.jspecify.annotations.NullMarked;
