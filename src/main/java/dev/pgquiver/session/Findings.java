package dev.pgquiver.session;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.protocol.Wire;
import dev.pgquiver.state.Pin;
import io.netty.buffer.ByteBuf;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/** What a server has answered to one inspection. */
final class Findings {
  /** Whether it was sent behind the client's messages, before their outcome was known. */
  final boolean blind;

  /** Whether it asked for all settings. */
  final boolean complete;

  /** Whether it ran without the client's statement timeout, which it then cannot read back. */
  final boolean lastResort;

  final Map<String, String> settings = new HashMap<>();

  /** The settings of extensions that the session has not set. */
  final Set<String> defaults = new HashSet<>();

  final Set<String> channels = new HashSet<>();
  final Set<Pin> pins = EnumSet.noneOf(Pin.class);
  private long bytes;
  private boolean failed;

  Findings(boolean blind, boolean complete, boolean lastResort) {
    this.blind = blind;
    this.complete = complete;
    this.lastResort = lastResort;
  }

  /** Takes a DataRow in the form that {@link OwnStatement} describes. */
  void add(ByteBuf row) {
    bytes += row.readableBytes();
    failed |= bytes > Server.MAX_READ;
    if (failed) {
      return;
    }
    Wire.readShort(row);
    String kind = new String(Wire.readBlob(row), UTF_8);
    String name = new String(Wire.readBlob(row), UTF_8);
    switch (kind) {
      case "setting" -> {
        int length = Wire.readInt(row);
        if (length >= 0) {
          settings.putIfAbsent(
              name.toLowerCase(Locale.ROOT), new String(Wire.readBytes(row, length), UTF_8));
        }
      }
      case "default" -> defaults.add(name.toLowerCase(Locale.ROOT));
      case "pin" -> pins.add(Pin.valueOf(name));
      default -> channels.add(name);
    }
  }

  void fail() {
    failed = true;
  }

  boolean hasFailed() {
    return failed;
  }
}
