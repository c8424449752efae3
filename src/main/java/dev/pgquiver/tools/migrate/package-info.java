/** Converts the configuration files of PgBouncer and PgCat. */
@NullMarked
package dev.pgquiver.tools.migrate;

import org.jspecify.annotations.NullMarked;
