package dev.pgquiver.appliance.frontend;

import java.net.InetAddress;
import java.util.HashMap;
import java.util.Map;

/** Counts something per address and in all. */
final class AddressCounter {
  private final Map<InetAddress, Integer> counts = new HashMap<>();
  private int total;

  synchronized boolean take(InetAddress address, int perAddress, int inAll) {
    if (total >= inAll || counts.getOrDefault(address, 0) >= perAddress) {
      return false;
    }
    total++;
    counts.merge(address, 1, Integer::sum);
    return true;
  }

  synchronized int total() {
    return total;
  }

  synchronized void giveBack(InetAddress address) {
    total--;
    counts.computeIfPresent(address, (key, count) -> count == 1 ? null : count - 1);
  }
}
