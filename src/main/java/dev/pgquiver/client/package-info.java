/** The calling side of QUIC, and the JDBC socket factory. */
@NullMarked
package dev.pgquiver.client;

import org.jspecify.annotations.NullMarked;
