package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.routing.ShardHash;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class ShardingIT {
  @AutoClose final Rig rig = new Rig();

  @Test
  void keysHashAsPostgresPartitionsThem() {
    rig.direct("CREATE TABLE parted (k bigint) PARTITION BY HASH (k)");
    LongStream keys =
        LongStream.concat(
            LongStream.of(0, 1, -1, Long.MIN_VALUE, Long.MAX_VALUE), new Random(1).longs(200));
    String all =
        keys.mapToObj(
                key ->
                    "satisfies_hash_partition('parted'::regclass, 7, %d, '%d'::bigint)"
                        .formatted(
                            ShardHash.shardOf(key, PoolConfig.Sharding.Hash.PG_BIGINT_HASH, 7),
                            key))
            .collect(joining(" AND "));
    assertThat(rig.direct("SELECT " + all)).isEqualTo("t");
    // The SHA-1 of "1" ends in 395428ab.
    assertThat(ShardHash.shardOf(1, PoolConfig.Sharding.Hash.SHA1, 1000))
        .isEqualTo(0x395428ab % 1000);
  }

  @Test
  void aStatementGoesToItsShardAndATransactionStaysThere() {
    String backends =
        "'backends':["
            + Postgres.backend("zero", Postgres.PORT, "primary")
            + ",{'name':'one','host':'127.0.0.1','port':"
            + Postgres.PORT
            + ",'shard':1,'database':'postgres'}]";
    RawClient client = rig.pool(2, backends).connect(rig.port(Rig.Way.EDGE));
    String where = "SELECT current_database()";
    assertThat(
            Stream.of(
                    where,
                    "/* shard_id: 1 */ " + where,
                    "SET SHARD TO 2",
                    "SET SHARD TO '0'",
                    where,
                    "SHOW SHARD")
                .map(client::value))
        .containsExactly("E 55000", "postgres", "E 22023", "", rig.database, "0");
    long key =
        LongStream.range(0, 99)
            .filter(k -> ShardHash.shardOf(k, PoolConfig.Sharding.Hash.PG_BIGINT_HASH, 2) == 1)
            .findFirst()
            .orElseThrow();
    assertThat(
            Stream.of(
                    "SET SHARDING KEY TO " + key,
                    "BEGIN",
                    where,
                    "SHOW SHARD",
                    "/* shard_id: 0 */ " + where,
                    where,
                    "ROLLBACK")
                .map(client::value))
        .containsExactly("", "", "postgres", "1", "E 25001", "E 25P02", "");
    assertThat(rig.pool(2, backends + ",'sharding':{'defaultShard':1}").connect().value(where))
        .isEqualTo("postgres");
  }

  @Test
  void aMirrorGetsTheTrafficAndAStuckOneDelaysNobody() {
    String copy = Postgres.newDatabase();
    Stream.of(rig.database, copy)
        .forEach(
            database -> Postgres.value(Postgres.PORT, database, "CREATE TABLE seen (text text)"));
    RawClient client =
        rig.pool(
                1,
                "'mirrors':[{'name':'test','host':'127.0.0.1','port':"
                    + Postgres.PORT
                    + ",'database':'"
                    + copy
                    + "'}]")
            .connect();
    client.ask(parse("add", "INSERT INTO seen VALUES ($1)"), SYNC);
    Attempt.eventually(
        () -> {
          client.ask(bindAndRun("add", "x"), SYNC);
          assertThat(Postgres.value(Postgres.PORT, copy, "SELECT count(*) FROM seen"))
              .isNotEqualTo("0");
        });
    long drops = rig.pool().stats.mirrorDrops.sum();
    rig.own(Postgres.connect(Postgres.PORT, copy)).sql("BEGIN; LOCK seen");
    for (int i = 0; i < 100; i++) {
      assertThat(client.ask(bindAndRun("add", "x".repeat(200_000)), SYNC)).contains("C INSERT 0 1");
    }
    assertThat(rig.pool().stats.mirrorDrops.sum()).isGreaterThan(drops);
  }
}
