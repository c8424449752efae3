package dev.pgquiver.state;

import dev.pgquiver.protocol.Frontend;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The statements that pgquiver has prepared on one server, for any client that needs the same. */
public final class StatementCache {
  public static final String PREFIX = "pgquiver_";
  private static final long MAX_BYTES = 16 << 20;

  /** Statements with equal keys mean the same. */
  public static final class Key {
    private final byte[] text;
    private final int[] types;
    private final String scope;
    private final int hash;

    public Key(byte[] text, int[] types, String scope) {
      this.text = text;
      this.types = types;
      this.scope = scope;
      this.hash = Objects.hash(Arrays.hashCode(text), Arrays.hashCode(types), scope);
    }

    public Key in(String otherScope) {
      return scope.equals(otherScope) ? this : new Key(text, types, otherScope);
    }

    public byte[] text() {
      return text;
    }

    public int size() {
      return text.length + 4 * types.length;
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof Key key
          && hash == key.hash
          && Arrays.equals(text, key.text)
          && Arrays.equals(types, key.types)
          && scope.equals(key.scope);
    }

    @Override
    public int hashCode() {
      return hash;
    }
  }

  public record Entry(Key key, String name, Shape shape) {}

  private final Map<Key, Entry> entries = new LinkedHashMap<>(16, 0.75f, true);
  private final List<String> garbage = new ArrayList<>();
  private long bytes;
  private long serial;

  public @Nullable Entry get(Key key) {
    return entries.get(key);
  }

  /** Names a statement that is about to be prepared. Those that it displaces become garbage. */
  public Entry add(Key key, int limit, long origin) {
    evict(key);
    while (!entries.isEmpty() && (entries.size() >= limit || bytes + key.size() > MAX_BYTES)) {
      evict(entries.keySet().iterator().next());
    }
    Entry entry = new Entry(key, PREFIX + ++serial, new Shape(origin));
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
      Frontend.parse(out, entry.name, entry.key.text, entry.key.types);
      Frontend.sync(out);
    }
  }
}
