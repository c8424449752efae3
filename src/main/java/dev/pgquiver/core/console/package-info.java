/** The console's side of the Postgres protocol, without its commands. */
@NullMarked
package dev.pgquiver.core.console;

import org.jspecify.annotations.NullMarked;
