/** The side that faces clients: accepts them, logs them in and drives their sessions. */
@NullMarked
package dev.pgquiver.appliance.frontend;

import org.jspecify.annotations.NullMarked;
