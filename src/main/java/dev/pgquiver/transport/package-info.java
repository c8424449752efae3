/** QUIC, TCP and TLS set-up and certificates, and streams of bytes over them. */
@NullMarked
package dev.pgquiver.transport;

import org.jspecify.annotations.NullMarked;
