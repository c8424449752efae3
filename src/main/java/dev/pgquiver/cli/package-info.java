/** The entry point and its commands. */
@NullMarked
package dev.pgquiver.cli;

import org.jspecify.annotations.NullMarked;
