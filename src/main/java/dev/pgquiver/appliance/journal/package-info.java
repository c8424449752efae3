/** What happened, for operators. */
@NullMarked
package dev.pgquiver.appliance.journal;

import org.jspecify.annotations.NullMarked;
