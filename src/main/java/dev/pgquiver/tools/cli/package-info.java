/** The entry point and its commands. */
@NullMarked
package dev.pgquiver.tools.cli;

import org.jspecify.annotations.NullMarked;
