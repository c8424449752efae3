/** The only code that uses the private parts of Netty's QUIC codec. */
@NullMarked
package dev.pgquiver.transport.quic.internal;

import org.jspecify.annotations.NullMarked;
