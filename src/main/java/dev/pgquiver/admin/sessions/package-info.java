/** The routes and pages of sessions. */
@NullMarked
package dev.pgquiver.admin.sessions;

import org.jspecify.annotations.NullMarked;
