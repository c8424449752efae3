/** Keeps what all appliances share the same on each: the configuration, accounts and controls. */
@NullMarked
package dev.pgquiver.admin.fleet;

import org.jspecify.annotations.NullMarked;
