/** The data directory, and what is kept there in H2. */
@NullMarked
package dev.pgquiver.admin.store;

import org.jspecify.annotations.NullMarked;
