/** Immutable records of what an operator can set, with their validation. */
@NullMarked
package dev.pgquiver.core.config;

import org.jspecify.annotations.NullMarked;
