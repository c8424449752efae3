/** The replies that can be given without asking PostgreSQL. */
@NullMarked
package dev.pgquiver.core.earlyreply;

import org.jspecify.annotations.NullMarked;
