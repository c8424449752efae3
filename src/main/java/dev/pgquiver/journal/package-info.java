/** What happened, for operators. */
@NullMarked
package dev.pgquiver.journal;

import org.jspecify.annotations.NullMarked;
