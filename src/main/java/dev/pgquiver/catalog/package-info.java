/** What a database's functions and relations can do to a session, as an immutable map. No I/O. */
@NullMarked
package dev.pgquiver.catalog;

import org.jspecify.annotations.NullMarked;
