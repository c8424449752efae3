/** Several appliances as one: who they are, and what they ask and tell each other directly. */
@NullMarked
package dev.pgquiver.appliance.fleet;

import org.jspecify.annotations.NullMarked;
