/** Postgres messages as bytes, with no state beyond framing. */
@NullMarked
package dev.pgquiver.core.protocol;

import org.jspecify.annotations.NullMarked;
