/** The one budget for all that clients can make a process hold. */
@NullMarked
package dev.pgquiver.core.memory;

import org.jspecify.annotations.NullMarked;
