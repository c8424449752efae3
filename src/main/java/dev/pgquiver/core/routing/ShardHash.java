package dev.pgquiver.core.routing;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.PoolConfig;
import java.nio.ByteBuffer;

/** Maps a key to a shard. */
public final class ShardHash {
  /** HASH_PARTITION_SEED and the constant of hash_combine64 in PostgreSQL. */
  private static final long SEED = 0x7A5B22367996DCFDL;

  private static final long COMBINE = 0x49a0f4dd15e5a8e3L;

  /** The rotations of Bob Jenkins's lookup3, which PostgreSQL hashes with. */
  private static final int[] MIX = {4, 6, 8, 16, 19, 4};

  private static final int[] FINAL = {14, 11, 25, 16, 4, 14, 24};

  private ShardHash() {}

  public static int shardOf(long key, PoolConfig.Sharding.Hash function, int shards) {
    long hash =
        function == PoolConfig.Sharding.Hash.SHA1 ? sha1(key) : partitionHash(key) + COMBINE;
    return (int) Long.remainderUnsigned(hash, shards);
  }

  /** The last four bytes of the digest of the key in decimal, as PgCat has it. */
  private static long sha1(long key) {
    return Integer.toUnsignedLong(
        ByteBuffer.wrap(Crypto.digest("SHA-1", Long.toString(key).getBytes(US_ASCII))).getInt(16));
  }

  /** What hashint8extended gives with the partitioning seed. */
  private static long partitionHash(long key) {
    int start = 0x9e3779b9 + Integer.BYTES + 3923095;
    int[] state = {start + (int) (SEED >>> 32), start + (int) SEED, start};
    for (int round = 0; round < MIX.length; round++) {
      int last = (round + 2) % 3;
      state[round % 3] =
          (state[round % 3] - state[last]) ^ Integer.rotateLeft(state[last], MIX[round]);
      state[last] += state[(round + 1) % 3];
    }
    int high = (int) (key >> 32);
    state[0] += (int) key ^ (key >= 0 ? high : ~high);
    for (int round = 0; round < FINAL.length; round++) {
      int from = state[(round + 1) % 3];
      state[(round + 2) % 3] =
          (state[(round + 2) % 3] ^ from) - Integer.rotateLeft(from, FINAL[round]);
    }
    return ((long) state[1] << 32) | Integer.toUnsignedLong(state[2]);
  }
}
