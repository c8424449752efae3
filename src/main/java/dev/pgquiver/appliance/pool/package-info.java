/** Lends server connections to sessions, within the limits of each pool and user. */
@NullMarked
package dev.pgquiver.appliance.pool;

import org.jspecify.annotations.NullMarked;
