/** Carries one application's session to an appliance. */
@NullMarked
package dev.pgquiver.edge.tunnel;

import org.jspecify.annotations.NullMarked;
