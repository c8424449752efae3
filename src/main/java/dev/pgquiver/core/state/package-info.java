/** Settings, statements, pins and channels, of a session and of a server connection. */
@NullMarked
package dev.pgquiver.core.state;

import org.jspecify.annotations.NullMarked;
