/** An open-loop load generator for QUIC and TCP. */
@NullMarked
package dev.pgquiver.tools.bench;

import org.jspecify.annotations.NullMarked;
