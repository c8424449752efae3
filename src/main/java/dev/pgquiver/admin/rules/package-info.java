/** How operators make, see and lift rules. */
@NullMarked
package dev.pgquiver.admin.rules;

import org.jspecify.annotations.NullMarked;
