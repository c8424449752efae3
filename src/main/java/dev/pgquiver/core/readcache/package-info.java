/** The read cache's decisions: which reads may be kept, and whether a kept result is still true. */
@NullMarked
package dev.pgquiver.core.readcache;

import org.jspecify.annotations.NullMarked;
