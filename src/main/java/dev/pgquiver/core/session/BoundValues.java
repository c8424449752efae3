package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads a Bind's values, where they bear on the session. The reader index is after its two names.
 */
final class BoundValues {
  private BoundValues() {}

  static boolean areAny(ByteBuf bind) {
    ByteBuf values = bind.duplicate();
    int formats = Wire.readShort(values);
    return formats > 1
        || Wire.readShort(
                formats == 0 ? values : values.skipBytes(Math.min(2, values.readableBytes())))
            > 0;
  }

  /**
   * The first so many as text, which has the same bytes in both formats. Null if some have not
   * come.
   */
  static @Nullable List<String> asText(ByteBuf bind, int wanted) {
    ByteBuf values = bind.duplicate();
    try {
      Wire.readBytes(values, 2 * Wire.readShort(values));
      List<String> texts = new ArrayList<>();
      for (int left = Math.min(Wire.readShort(values), wanted); left > 0; left--) {
        texts.add(new String(Wire.readBytes(values, Math.max(0, Wire.readInt(values))), UTF_8));
      }
      return texts;
    } catch (PgException beyondWhatHasArrived) {
      return null;
    }
  }
}
