/** A pool's backends: connecting to them, their health, the shared listener, and mirrors. */
@NullMarked
package dev.pgquiver.pool.backend;

import org.jspecify.annotations.NullMarked;
