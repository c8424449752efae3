package dev.pgquiver.admin.store;

import dev.pgquiver.core.config.PoolConfig;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * A snapshot whose pools are named by their digests, so that only those which have changed need be
 * written to the local copy or sent to another appliance.
 *
 * @param rest it holds the pools that its reader lacks
 */
public record SnapshotIndex(Snapshot rest, Map<String, String> digests) {
  private static final String NAME = "state";
  private static final String POOL = "pool-";

  public static SnapshotIndex of(Snapshot snapshot, Predicate<String> isKnown) {
    Map<String, String> digests = digestsOf(snapshot);
    Map<String, PoolConfig> lacking = new HashMap<>(snapshot.config().pools());
    lacking.keySet().removeIf(name -> isKnown.test(digests.get(name)));
    return new SnapshotIndex(snapshot.withConfig(snapshot.config().withPools(lacking)), digests);
  }

  /** By the name of each pool. */
  public static Map<String, String> digestsOf(Snapshot snapshot) {
    Map<String, String> digests = new HashMap<>();
    snapshot
        .config()
        .pools()
        .forEach((name, pool) -> digests.put(name, PoolText.of(pool).digest()));
    return digests;
  }

  /** Empty if a pool is in neither. */
  public Optional<Snapshot> completedFrom(Snapshot known) {
    Map<String, PoolConfig> byDigest = new HashMap<>();
    known.config().pools().values().forEach(pool -> byDigest.put(PoolText.of(pool).digest(), pool));
    return completed(digest -> Optional.ofNullable(byDigest.get(digest)));
  }

  private Optional<Snapshot> completed(Function<String, Optional<PoolConfig>> source) {
    Map<String, PoolConfig> pools = new HashMap<>(rest.config().pools());
    digests.forEach(
        (name, digest) -> pools.computeIfAbsent(name, same -> source.apply(digest).orElse(null)));
    return Optional.of(rest.withConfig(rest.config().withPools(pools)))
        .filter(whole -> pools.size() == digests.size());
  }

  public static boolean isIn(LocalCopy copy) {
    return copy.has(NAME);
  }

  public static Optional<Snapshot> read(LocalCopy copy) {
    Optional<Snapshot> read =
        copy.read(NAME, SnapshotIndex.class)
            .flatMap(
                index -> index.completed(digest -> copy.read(POOL + digest, PoolConfig.class)));
    // A damaged file would otherwise pass for one that need not be written.
    copy.delete(
        name ->
            name.startsWith(POOL) && read.isEmpty() && copy.read(name, PoolConfig.class).isEmpty());
    return read;
  }

  /** The pools come first, so that a crash leaves the last snapshot whole. */
  public static void write(LocalCopy copy, Snapshot snapshot) {
    Set<String> files = new HashSet<>();
    for (PoolConfig pool : snapshot.config().pools().values()) {
      String file = POOL + PoolText.of(pool).digest();
      files.add(file);
      if (!copy.has(file) && !copy.write(file, pool)) {
        return;
      }
    }
    if (copy.write(NAME, of(snapshot, digest -> true))) {
      copy.delete(name -> name.startsWith(POOL) && !files.contains(name));
    }
  }
}
