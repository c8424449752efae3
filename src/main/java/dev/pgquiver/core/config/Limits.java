package dev.pgquiver.core.config;

import java.time.Duration;

/**
 * The limits on peers that have not logged in.
 *
 * @param loginTimeout from a connection's or stream's first byte to the password's verdict
 * @param logins how many TCP connections and streams may be logging in at once
 * @param anonymousConnections how many QUIC connections may be open without any login
 * @param handshakesBeforeRetry with this many handshakes running, peers must prove their address
 */
public record Limits(
    Duration loginTimeout,
    int logins,
    int loginsPerAddress,
    int anonymousConnections,
    int anonymousConnectionsPerAddress,
    int handshakesBeforeRetry) {
  public static final Limits DEFAULT =
      new Limits(Duration.ofSeconds(15), 10_000, 4_000, 2_000, 250, 100);
}
