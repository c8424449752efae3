/** The one budget for all that clients can make a process hold. */
@NullMarked
package dev.pgquiver.memory;

import org.jspecify.annotations.NullMarked;
