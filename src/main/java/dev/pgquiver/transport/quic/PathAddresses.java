package dev.pgquiver.transport.quic;

import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Tells which of a connection's addresses a path event means. */
final class PathAddresses {
  private final InetSocketAddress first;
  private final Map<InetSocketAddress, @Nullable InetSocketAddress> later = new HashMap<>();

  PathAddresses(InetSocketAddress first) {
    this.first = first;
  }

  /** Netty's path events have the port in network byte order. This also holds once they do not. */
  static List<InetSocketAddress> readingsOf(InetSocketAddress reported) {
    int swapped = Character.reverseBytes((char) reported.getPort());
    return List.of(reported, new InetSocketAddress(reported.getAddress(), swapped));
  }

  /** During the handshake events come late, so the sender may be another path's. */
  void opened(InetSocketAddress reported, InetSocketAddress sender) {
    later.put(reported, readingsOf(reported).contains(sender) ? sender : null);
  }

  void closed(InetSocketAddress reported) {
    later.remove(reported);
  }

  @Nullable InetSocketAddress resolve(InetSocketAddress reported) {
    return later.getOrDefault(reported, readingsOf(reported).contains(first) ? first : null);
  }
}
