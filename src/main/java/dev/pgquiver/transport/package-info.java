/** QUIC, TCP and TLS set-up and certificates; hands out Netty channels. */
@NullMarked
package dev.pgquiver.transport;

import org.jspecify.annotations.NullMarked;
