package dev.pgquiver.core.config;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import com.google.re2j.Matcher;
import com.google.re2j.Pattern;
import com.google.re2j.PatternSyntaxException;
import org.jspecify.annotations.Nullable;

/** Operators' regular expressions. RE2 takes linear time, so no client's text can stall a loop. */
public final class Patterns {
  private static final LoadingCache<String, Pattern> COMPILED =
      Caffeine.newBuilder().maximumSize(2_000).executor(Runnable::run).build(Pattern::compile);

  private Patterns() {}

  static boolean hasGroup(String pattern) {
    try {
      return COMPILED.get(pattern).groupCount() > 0;
    } catch (PatternSyntaxException malformed) {
      return false;
    }
  }

  /** What the first group takes of the first match, if there is one. */
  public static @Nullable String find(String pattern, byte[] utf8) {
    Matcher match = COMPILED.get(pattern).matcher(utf8);
    return match.find() ? match.group(1) : null;
  }
}
