package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.auth.Grant;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.readcache.Terms;
import io.netty.buffer.ByteBuf;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What an appliance says between a login and its first ReadyForQuery. */
final class ApplianceGreeting {
  static final int MAX_MESSAGE = 64 * 1024;

  private final Map<String, String> status = new HashMap<>();
  private CancelKey key = new CancelKey(0, 0);
  private @Nullable Grant grant;
  private @Nullable Terms terms;

  /** An appliance need not mention them when they are off. */
  private int options;

  void add(char type, ByteBuf body) {
    switch (type) {
      case 'S' -> status.put(Wire.readText(body), Wire.readText(body));
      case 'K' -> key = CancelKey.read(body);
      case EdgeProtocol.GRANT -> grant = Grant.read(body);
      case EdgeProtocol.OPTIONS -> options = Wire.readByte(body);
      case EdgeProtocol.TERMS -> terms = Terms.read(body);
      default -> {}
    }
  }

  Map<String, String> status() {
    return status;
  }

  CancelKey key() {
    return key;
  }

  @Nullable Grant grant() {
    return grant;
  }

  /** Null unless the pool has a cache. */
  @Nullable Terms terms() {
    return terms;
  }

  int options() {
    return options;
  }
}
