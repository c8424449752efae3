package dev.pgquiver.core.state;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.protocol.ClientMessages;
import io.netty.buffer.ByteBuf;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** The statements that pgquiver has prepared on one server, for any client that needs the same. */
public final class StatementCache {
  public static final String PREFIX = "pgquiver_";
  private static final long MAX_BYTES = 16 << 20;
  private static final AtomicLong PARSES = new AtomicLong();

  /** Statements with equal keys mean the same. */
  public static final class Key {
    /** A server's cache outlives the sessions, so of a longer text it keeps only a digest. */
    private static final int MAX_KEPT = 4096;

    private final byte[] textOrDigest;
    private final @Nullable Reference<byte[]> longText;
    private final int length;
    private final int[] types;
    private final String scope;
    private final int hash;

    public Key(byte[] text, int[] types, String scope) {
      this(
          text.length > MAX_KEPT ? Crypto.sha256(text) : text,
          text.length > MAX_KEPT ? new WeakReference<>(text) : null,
          text.length,
          types,
          scope);
    }

    private Key(
        byte[] textOrDigest,
        @Nullable Reference<byte[]> longText,
        int length,
        int[] types,
        String scope) {
      this.textOrDigest = textOrDigest;
      this.longText = longText;
      this.length = length;
      this.types = types;
      this.scope = scope;
      this.hash = Objects.hash(Arrays.hashCode(textOrDigest), Arrays.hashCode(types), scope);
    }

    public Key in(String otherScope) {
      return scope.equals(otherScope)
          ? this
          : new Key(textOrDigest, longText, length, types, otherScope);
    }

    /** Null if it is long, and no session has it any more. */
    public byte @Nullable [] text() {
      return longText == null ? textOrDigest : longText.get();
    }

    int[] types() {
      return types;
    }

    public int size() {
      return length + 4 * types.length;
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof Key key
          && hash == key.hash
          && length == key.length
          && Arrays.equals(textOrDigest, key.textOrDigest)
          && Arrays.equals(types, key.types)
          && scope.equals(key.scope);
    }

    @Override
    public int hashCode() {
      return hash;
    }
  }

  public record Entry(Key key, String name, Shape shape, long parsedAt) {}

  private final Map<Key, Entry> entries = new LinkedHashMap<>(16, 0.75f, true);
  private final List<String> garbage = new ArrayList<>();
  private long bytes;
  private long serial;

  /** Puts the Parses of all clients and servers in one order. */
  static long nextParse() {
    return PARSES.incrementAndGet();
  }

  @Nullable Entry get(Key key) {
    return entries.get(key);
  }

  /** Names a statement that is about to be prepared. Those that it displaces become garbage. */
  public Entry add(Key key, int limit, long origin) {
    evict(key);
    while (!entries.isEmpty() && (entries.size() >= limit || bytes + key.size() > MAX_BYTES)) {
      evict(entries.keySet().iterator().next());
    }
    Entry entry = new Entry(key, PREFIX + ++serial, new Shape(origin), nextParse());
    entries.put(key, entry);
    bytes += key.size();
    return entry;
  }

  private void evict(Key key) {
    Entry entry = entries.remove(key);
    if (entry != null) {
      bytes -= key.size();
      garbage.add(entry.name);
    }
  }

  /** Takes back an entry whose Parse did not succeed. */
  public void forget(Entry entry) {
    if (entries.remove(entry.key, entry)) {
      bytes -= entry.key.size();
    }
  }

  /** The names that the server still has and should close. */
  public List<String> garbage() {
    return garbage;
  }

  /** The server has dropped all of its statements. */
  public void clear() {
    entries.clear();
    garbage.clear();
    bytes = 0;
  }

  public int size() {
    return entries.size();
  }

  /**
   * Prepares the same statements elsewhere, each on its own, so that one failure spoils no other.
   */
  public void writeParses(ByteBuf out) {
    for (Entry entry : entries.values()) {
      byte[] text = entry.key.text();
      if (text != null) {
        ClientMessages.parse(out, entry.name, text, entry.key.types);
        ClientMessages.sync(out);
      }
    }
  }
}
