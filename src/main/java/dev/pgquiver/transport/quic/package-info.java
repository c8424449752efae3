/** QUIC connections and their streams. */
@NullMarked
package dev.pgquiver.transport.quic;

import org.jspecify.annotations.NullMarked;
