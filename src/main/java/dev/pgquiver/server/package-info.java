/** Netty at the appliance: accept, log in, drive a session, the console and replication. */
@NullMarked
package dev.pgquiver.server;

import org.jspecify.annotations.NullMarked;
