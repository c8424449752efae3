/** A lexer that says what a statement does to a session. */
@NullMarked
package dev.pgquiver.sql;

import org.jspecify.annotations.NullMarked;
