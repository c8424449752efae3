package dev.pgquiver.server;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.auth.Crypto;
import dev.pgquiver.protocol.EdgeProtocol;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.HexFormat;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Makes early data single-use. TLS lets a recorded first flight be replayed, so a login in early
 * data runs at once only if it spends a ticket that this process issued.
 */
final class EarlyTickets {
  enum Verdict {
    FRESH,
    /**
     * From an earlier process, or expired. A replay cannot finish the handshake, so wait for it.
     */
    UNKNOWN,
    /** Its statement may have run already, here or on the appliance that issued the ticket. */
    IN_DOUBT
  }

  private final String prefix;
  private final Cache<String, AtomicBoolean> spent =
      Caffeine.newBuilder().maximumSize(200_000).expireAfterWrite(Duration.ofDays(1)).build();

  EarlyTickets(byte[] applianceId) {
    prefix = HexFormat.of().formatHex(applianceId, 0, 4);
  }

  byte[] issue() {
    String ticket = prefix + Crypto.token(16);
    spent.put(ticket, new AtomicBoolean());
    return ticket.getBytes(US_ASCII);
  }

  /** {@code ageMs} is how long ago the edge first sent this ticket. */
  Verdict redeem(byte[] bytes, int ageMs) {
    String ticket = new String(bytes, US_ASCII);
    AtomicBoolean used = spent.getIfPresent(ticket);
    if (used != null) {
      return used.getAndSet(true) ? Verdict.IN_DOUBT : Verdict.FRESH;
    }
    // If this process is older than the first attempt, no predecessor can have seen the data.
    boolean alone =
        ManagementFactory.getRuntimeMXBean().getUptime()
            > (long) ageMs + EdgeProtocol.HANDSHAKE_LIMIT_MS;
    return alone && ticket.startsWith(prefix) ? Verdict.UNKNOWN : Verdict.IN_DOUBT;
  }
}
