/** Certificates, TLS for both ends, and the login to PostgreSQL that starts it. */
@NullMarked
package dev.pgquiver.transport.tls;

import org.jspecify.annotations.NullMarked;
