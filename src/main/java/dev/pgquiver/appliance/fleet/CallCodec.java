package dev.pgquiver.appliance.fleet;

import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.protocol.Wire;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.ObjectMapper;
import tools.jackson.databind.json.JsonMapper;

/** The messages between two appliances. docs/protocol.md defines them. */
final class CallCodec {
  static final int MAX_MESSAGE = 32 << 20;
  static final char QUESTION = 'Q';
  static final char ANSWER = 'A';
  static final char REFUSAL = 'R';
  static final char FAILURE = 'F';

  /** Why an appliance has turned a call down. */
  record Refused(Refusal.Kind kind, String message) {}

  /** Loaded only in a fleet. */
  private static final ObjectMapper JSON =
      JsonMapper.builder()
          .disable(
              DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES,
              DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES)
          .build();

  private CallCodec() {}

  static byte[] write(Object value) {
    byte[] json = JSON.writeValueAsBytes(value);
    if (json.length > MAX_MESSAGE - Wire.MAX_SMALL_MESSAGE) {
      throw new Refusal(
          Refusal.Kind.TOO_LARGE,
          "an appliance has over " + (MAX_MESSAGE >> 20) + " MB to tell; narrow the filter");
    }
    return json;
  }

  static <T> T read(byte[] json, Class<T> type) {
    return JSON.readValue(json, type);
  }
}
