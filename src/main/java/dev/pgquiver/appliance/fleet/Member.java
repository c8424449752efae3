package dev.pgquiver.appliance.fleet;

import dev.pgquiver.transport.HostPort;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * One appliance of a fleet, as it has last described itself.
 *
 * @param port its TCP port for Postgres, at which the others call it
 * @param number its ids start at this many times {@link #IDS}; 0 for an appliance that is alone
 * @param startedAt tells one run of it from the next
 * @param configFile the file that is in charge there, if one is
 * @param left whether it has shut down in good order, or an operator has removed it
 */
public record Member(
    String name,
    String host,
    int port,
    int number,
    String version,
    Instant startedAt,
    @Nullable String configFile,
    boolean left) {
  /** How many ids of sessions, and of connections, each number has. */
  public static final long IDS = 1_000_000_000_000L;

  public HostPort address() {
    return new HostPort(host, port);
  }

  public long idsAfter() {
    return number * IDS;
  }

  public boolean hasId(long id) {
    return id / IDS == number;
  }

  public Member withNumber(int given) {
    return new Member(name, host, port, given, version, startedAt, configFile, left);
  }

  public Member leaving() {
    return new Member(name, host, port, number, version, startedAt, configFile, true);
  }

  /** Whether this is later news of the same appliance. */
  boolean supersedes(Member other) {
    return startedAt.isAfter(other.startedAt) || (startedAt.equals(other.startedAt) && left);
  }
}
