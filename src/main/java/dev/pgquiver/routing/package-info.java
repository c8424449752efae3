/** Which shard and role a batch needs. */
@NullMarked
package dev.pgquiver.routing;

import org.jspecify.annotations.NullMarked;
