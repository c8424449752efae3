/** The one path for news that something remembered is no longer true. */
@NullMarked
package dev.pgquiver.appliance.invalidation;

import org.jspecify.annotations.NullMarked;
