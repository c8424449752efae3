package dev.pgquiver.appliance.frontend;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.protocol.EdgeProtocol;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HexFormat;
import java.util.concurrent.atomic.AtomicReference;

/**
 * Makes early data single-use. TLS lets a recorded first flight be replayed, so a login in early
 * data runs at once only if it spends a ticket that this process issued.
 */
final class EarlyTickets {
  sealed interface Verdict {}

  /** {@code issuedTo} is the validated address that its edge had then. */
  record Fresh(InetSocketAddress issuedTo) implements Verdict {}

  /** From an earlier process, or expired. A replay cannot finish the handshake, so wait for it. */
  record Unknown() implements Verdict {}

  /** Its statement may have run already, here or on the appliance that issued the ticket. */
  record InDoubt() implements Verdict {}

  private final String prefix;
  private final Cache<String, AtomicReference<Verdict>> issued =
      Caffeine.newBuilder().maximumSize(200_000).expireAfterWrite(Duration.ofDays(1)).build();

  EarlyTickets(byte[] applianceId) {
    prefix = HexFormat.of().formatHex(applianceId, 0, 4);
  }

  byte[] issue(InetSocketAddress holder) {
    String ticket = prefix + Crypto.token(16);
    issued.put(ticket, new AtomicReference<>(new Fresh(holder)));
    return ticket.getBytes(US_ASCII);
  }

  /** {@code ageMs} is how long ago the edge first sent this ticket. */
  Verdict redeem(byte[] bytes, int ageMs) {
    String ticket = new String(bytes, US_ASCII);
    AtomicReference<Verdict> known = issued.getIfPresent(ticket);
    if (known != null) {
      return known.getAndSet(new InDoubt());
    }
    // If this process is older than the first attempt, no predecessor can have seen the data.
    boolean alone =
        ManagementFactory.getRuntimeMXBean().getUptime()
            > (long) ageMs + EdgeProtocol.HANDSHAKE_LIMIT_MS;
    return alone && ticket.startsWith(prefix) ? new Unknown() : new InDoubt();
  }
}
