package dev.pgquiver.admin.store;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.fleet.Member;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.time.Instant;
import org.junit.jupiter.api.Test;

class PostgresStoreIT extends StoreContract {
  PostgresStoreIT() {
    super(
        StoreAddress.ofUrl(
            Postgres.url(Postgres.newDatabase(), LocalPostgres.freePort(0), Postgres.PORT)));
  }

  private static Member named(String name) {
    return new Member(name, "127.0.0.1", 6432, 0, "1.0", Instant.EPOCH, null, false);
  }

  @Test
  void aNumberIsNotGivenAgainAfterItsApplianceHasLeft() {
    snapshots.load(null);
    MemberStore members = new MemberStore(store);
    Member first = members.register(named("one"));
    assertThat(members.register(first)).isEqualTo(first);
    assertThat(members.beat(first)).isTrue();
    members.leave(first);
    assertThat(members.beat(first)).isFalse();
    assertThat(members.register(named("two")).number()).isGreaterThan(first.number());
  }
}
