/** Who and what uses the servers. */
@NullMarked
package dev.pgquiver.usage;

import org.jspecify.annotations.NullMarked;
