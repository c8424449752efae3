package dev.pgquiver.core.protocol;

import java.util.regex.Pattern;

/** What an edge says of itself. It is for operators' eyes, and proves nothing. */
public record EdgeInfo(String name, String version) {
  public static final int MAX_LENGTH = 63;

  private static final Pattern UNPRINTABLE = Pattern.compile("[^ -~]");

  /** An edge of this build. */
  public static EdgeInfo named(String name) {
    return new EdgeInfo(printable(name), Version.TEXT);
  }

  public static EdgeInfo read(String text) {
    String[] parts = text.split(" ", 2);
    // Thousands of sessions may have one edge.
    return new EdgeInfo(
        printable(parts.length > 1 ? parts[1] : "").intern(), printable(parts[0]).intern());
  }

  public static String printable(String text) {
    return UNPRINTABLE
        .matcher(text.substring(0, Math.min(MAX_LENGTH, text.length())))
        .replaceAll("?");
  }

  public String text() {
    return version + " " + name;
  }
}
