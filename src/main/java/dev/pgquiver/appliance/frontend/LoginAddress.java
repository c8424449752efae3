package dev.pgquiver.appliance.frontend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import java.net.InetAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/**
 * Settles the address by which a login is admitted, slowed and recorded. Over QUIC that is a
 * validated one. A login waits for a validation only if the access rules could tell the difference.
 */
final class LoginAddress {
  private static final long LIMIT_MS = 5_000;

  /** No event says that packets come from the validated address again. */
  private static final long POLL_MS = 5;

  private final ClientConnection client;
  private final Opening.Startup startup;
  private final Supplier<List<AccessRule>> rules;
  private final CompletableFuture<Boolean> settled = new CompletableFuture<>();
  private final long deadline = System.nanoTime() + MILLISECONDS.toNanos(LIMIT_MS);

  LoginAddress(ClientConnection client, Opening.Startup startup, Supplier<List<AccessRule>> rules) {
    this.client = client;
    this.startup = startup;
    this.rules = rules;
  }

  /** Completes once the client's {@code address} can be relied on. */
  CompletableFuture<Boolean> settle() {
    QuicConnection link = client.link;
    if (link == null) {
      settled.complete(true);
    } else {
      poll(link);
    }
    return settled;
  }

  AccessRule.Caller caller(InetAddress address) {
    return new AccessRule.Caller(
        address,
        startup.user(),
        startup.database(),
        client.encrypted,
        startup.isPhysicalReplication());
  }

  private void poll(QuicConnection link) {
    client.address = link.address();
    InetAddress claimed = link.claimedAddress().getAddress();
    if (!client.channel.isActive() || isCertain(link, claimed)) {
      settled.complete(true);
    } else if (System.nanoTime() - deadline < 0) {
      client.channel.eventLoop().schedule(() -> poll(link), POLL_MS, MILLISECONDS);
    } else {
      settled.completeExceptionally(
          new PgException(
              PgError.NOT_AUTHORIZED,
              "the access rules go by the address, and "
                  + claimed.getHostAddress()
                  + " has not answered within "
                  + LIMIT_MS / 1_000
                  + " s; check that UDP replies reach it, and connect again"));
    }
  }

  private boolean isCertain(QuicConnection link, InetAddress claimed) {
    List<AccessRule> present = rules.get();
    if (!link.isEstablished()) {
      // A ticket shows where its edge once was, and not where it is.
      return present.stream().allMatch(rule -> rule.addresses().isEmpty());
    }
    InetAddress validated = client.address.getAddress();
    return validated.equals(claimed)
        || AccessRule.demand(present, caller(validated))
            == AccessRule.demand(present, caller(claimed));
  }
}
