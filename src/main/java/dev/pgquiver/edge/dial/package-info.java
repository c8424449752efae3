/** Finds appliances, and keeps connections to them. */
@NullMarked
package dev.pgquiver.edge.dial;

import org.jspecify.annotations.NullMarked;
