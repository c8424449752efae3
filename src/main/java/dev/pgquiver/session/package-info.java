/**
 * One client: log in, follow its protocol state, borrow a server, carry its settings and
 * statements.
 */
@NullMarked
package dev.pgquiver.session;

import org.jspecify.annotations.NullMarked;
