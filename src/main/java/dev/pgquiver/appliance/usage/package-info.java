/** Who and what uses the server connections. */
@NullMarked
package dev.pgquiver.appliance.usage;

import org.jspecify.annotations.NullMarked;
