/** The audit trail. */
@NullMarked
package dev.pgquiver.admin.events;

import org.jspecify.annotations.NullMarked;
