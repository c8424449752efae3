/** The process beside the application: plain Postgres in, QUIC streams out. */
@NullMarked
package dev.pgquiver.edge;

import org.jspecify.annotations.NullMarked;
