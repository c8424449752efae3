package dev.pgquiver.core.readcache;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.Map;

/**
 * All of a session's state that its results can depend on, besides its StartupMessage.
 *
 * @param defaults a digest of what its login gives; empty if it must not use the cache
 * @param settings those that differ from the StartupMessage's, and a question mark before each
 *     custom one that exists
 */
public record Terms(String defaults, Map<String, String> settings) {
  public static final Terms NONE = new Terms("", Map.of());
  public static final String DEFINED = "?";
  public static final int MAX_CHARS = 8 * 1024;

  public void write(ByteBuf out) {
    int start = Wire.begin(out, EdgeProtocol.TERMS);
    Wire.writeText(out, defaults);
    Wire.writeMap(out, settings);
    Wire.end(out, start);
  }

  public static Terms read(ByteBuf in) {
    return new Terms(Wire.readText(in), Map.copyOf(Wire.readMap(in)));
  }

  public static int charsOf(Map<String, String> settings) {
    return settings.entrySet().stream()
        .mapToInt(each -> each.getKey().length() + each.getValue().length())
        .sum();
  }
}
