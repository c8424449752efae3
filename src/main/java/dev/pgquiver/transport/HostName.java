package dev.pgquiver.transport;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;

/** The name of this machine. */
public final class HostName {
  private static final Path KERNEL = Path.of("/proc/sys/kernel/hostname");

  private HostName() {}

  /** Linux gives it without asking DNS, which may not know it. */
  public static String orElse(String fallback) {
    try {
      return Files.exists(KERNEL)
          ? Files.readString(KERNEL, ISO_8859_1).strip()
          : InetAddress.getLocalHost().getHostName();
    } catch (IOException unknown) {
      return fallback;
    }
  }
}
