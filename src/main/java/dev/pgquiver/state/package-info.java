/** Settings, statements, pins and channels, of a session and of a server. No I/O. */
@NullMarked
package dev.pgquiver.state;

import org.jspecify.annotations.NullMarked;
