/** Follows a publication, so that edges can be told which tables have changed. */
@NullMarked
package dev.pgquiver.appliance.feed;

import org.jspecify.annotations.NullMarked;
