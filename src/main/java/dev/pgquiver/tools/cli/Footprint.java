package dev.pgquiver.tools.cli;

import javax.management.JMException;

/** Keeps a sidecar's resident memory small without JVM options, which a jar cannot carry. */
final class Footprint {
  private static final long TRIM_EVERY_MS = 2_000;

  private Footprint() {}

  /** It pauses every thread for a moment, so call it before the first client can come. */
  static void keepSmall() {
    // The JVM starts with a 64th of the machine's memory as its heap, and would fill it with
    // garbage. A full collection shrinks it, and it grows again if the load calls for that.
    System.gc();
    Thread thread = new Thread(Footprint::trimNativeHeap, "pgquiver-footprint");
    thread.setDaemon(true);
    thread.start();
  }

  /** The C library keeps what the compiler has freed, unless it is asked to give that back. */
  private static void trimNativeHeap() {
    try {
      while (true) {
        Thread.sleep(TRIM_EVERY_MS);
        DiagnosticCommands.run("systemTrimNativeHeap");
      }
    } catch (JMException | InterruptedException unavailable) {
      // Only HotSpot with glibc has the command.
    }
  }
}
