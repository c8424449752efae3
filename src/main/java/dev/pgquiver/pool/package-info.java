/** Server connections: open, lend, take back, check health, choose a backend. */
@NullMarked
package dev.pgquiver.pool;

import org.jspecify.annotations.NullMarked;
