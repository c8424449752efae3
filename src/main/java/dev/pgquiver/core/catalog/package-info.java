/** What a database's functions and relations can do to a session. */
@NullMarked
package dev.pgquiver.core.catalog;

import org.jspecify.annotations.NullMarked;
