package dev.pgquiver.core.session;

import dev.pgquiver.core.sql.Sql;

/**
 * A transaction that the client believes in and no server has seen.
 *
 * @param failed whether a statement of it has been refused
 */
record HeldBegin(Sql sql, boolean failed) {}
