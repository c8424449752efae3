/** A lexer that says what a statement does to a session. */
@NullMarked
package dev.pgquiver.core.sql;

import org.jspecify.annotations.NullMarked;
