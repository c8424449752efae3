package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.Pin;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a server has answered to one inspection. */
final class InspectionResult {
  /** Whether it was sent behind the client's messages, before their outcome was known. */
  final boolean blind;

  /** The {@link PendingEffects#extent} of its questions. */
  final int extent;

  /** Whether it ran without the client's statement timeout, which it then cannot read back. */
  final boolean lastResort;

  final Map<String, String> settings = new HashMap<>();

  /** The settings of extensions that the session has not set. */
  final Set<String> defaults = new HashSet<>();

  /** Those that it has set and that take a superuser's rights. */
  final Set<String> privileged = new HashSet<>();

  boolean usedTemporary;

  final Set<String> channels = new HashSet<>();
  final Set<Pin> pins = EnumSet.noneOf(Pin.class);

  /** The versions of the objects that were watched. */
  final Set<Integer> marks = new HashSet<>();

  /**
   * Whether it was asked inside the client's batch, so that any error there leaves it unanswered.
   */
  boolean inBatch;

  private long bytes;
  private boolean failed;
  private @Nullable String awaited;

  InspectionResult(boolean blind, PendingEffects asked, boolean lastResort) {
    this.blind = blind;
    this.extent = asked.extent();
    this.lastResort = lastResort;
  }

  /** Takes a DataRow in the form that {@link OwnStatement} describes. */
  void add(ByteBuf row) {
    bytes += row.readableBytes();
    failed |= bytes > BorrowedServer.MAX_READ;
    if (failed) {
      return;
    }
    Wire.readShort(row);
    String kind = new String(Wire.readBlob(row), UTF_8);

    String name = new String(Wire.readBlob(row), UTF_8);
    switch (kind) {
      case "setting", "privileged" -> {
        if (kind.equals("privileged")) {
          privileged.add(name.toLowerCase(Locale.ROOT));
        }
        int length = Wire.readInt(row);
        if (length >= 0) {
          settings.putIfAbsent(
              name.toLowerCase(Locale.ROOT), new String(Wire.readBytes(row, length), UTF_8));
        }
      }
      case "default" -> defaults.add(name.toLowerCase(Locale.ROOT));
      case "temp" -> usedTemporary = true;
      case "pin" -> pins.add(Pin.valueOf(name));
      default -> channels.add(name);
    }
  }

  void addMarks(ByteBuf row) {
    for (int left = Wire.readShort(row); left > 0; left--) {
      marks.add(Wire.readInt(row.skipBytes(Integer.BYTES)));
    }
  }

  /** Nothing has been asked, since the client's own row will give this setting's value. */
  void awaitEcho(String setting) {
    awaited = setting;
  }

  boolean awaitsEcho() {
    return awaited != null;
  }

  /**
   * Takes what has arrived of the row. It is in the client's encoding, so only ASCII can be read.
   */
  void echo(ByteBuf row) {
    if (row.readableBytes() >= Short.BYTES + Integer.BYTES
        && row.skipBytes(Short.BYTES).readInt() == row.readableBytes()
        && ByteBufUtil.isText(row, US_ASCII)) {
      settings.put(requireNonNull(awaited), row.toString(US_ASCII));
      awaited = null;
    }
  }

  void fail() {
    failed = true;
  }

  boolean hasFailed() {
    return failed || awaitsEcho();
  }
}
