/** The console that PgBouncer's tools expect. */
@NullMarked
package dev.pgquiver.admin.console;

import org.jspecify.annotations.NullMarked;
