package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.Map;
import java.util.TreeMap;

/**
 * What an appliance vouches for when it gives a session a ReadyForQuery.
 *
 * @param scope those settings with a bearing on names that differ from their values at startup
 */
public record SessionSummary(int flags, Map<String, String> scope) {
  /** It has no lock, temporary table, cursor or channel. */
  public static final int HOLDS_NOTHING = 1;

  /** The edge knows all of its statements' names, and there is room for more. */
  public static final int NAMES_KNOWN = 2;

  /** Its statements mean what they do in any session with this scope. */
  public static final int SCOPE_KNOWN = 4;

  /** Its transaction has only read, and cannot fail at its end. The next message voids this. */
  public static final int MAY_END = 8;

  /** Time that passes for idle at the appliance counts against it, so nothing is held back. */
  public static final int TIMED = 16;

  /**
   * Its transaction reads what is committed, has not written, and has only the settings that the
   * edge answered. The next message voids this.
   */
  public static final int MAY_READ = 32;

  public static final SessionSummary FRESH =
      new SessionSummary(HOLDS_NOTHING | NAMES_KNOWN | SCOPE_KNOWN, Map.of());

  public boolean has(int flag) {
    return (flags & flag) != 0;
  }

  public SessionSummary with(int flag, boolean on) {
    return has(flag) == on ? this : new SessionSummary(flags ^ flag, scope);
  }

  /** Equal for equal scopes. */
  public String scopeText() {
    return scope.isEmpty() ? "" : new TreeMap<>(scope).toString();
  }

  public static SessionSummary read(ByteBuf body) {
    return new SessionSummary(Wire.readByte(body), Map.copyOf(Wire.readMap(body)));
  }

  public void write(ByteBuf out) {
    int start = Wire.begin(out, EdgeProtocol.SUMMARY);
    Wire.writeMap(out.writeByte(flags), scope);
    Wire.end(out, start);
  }
}
