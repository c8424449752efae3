/** A TCP socket as a stream of bytes. */
@NullMarked
package dev.pgquiver.transport.tcp;

import org.jspecify.annotations.NullMarked;
