/** Which shard and role a batch needs. */
@NullMarked
package dev.pgquiver.core.routing;

import org.jspecify.annotations.NullMarked;
