/** The protocol machine of one client. It has no channel, future or clock. */
@NullMarked
package dev.pgquiver.core.session;

import org.jspecify.annotations.NullMarked;
