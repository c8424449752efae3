package dev.pgquiver.appliance.pool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.appliance.engine.LivePools;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig.ServerRole;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.state.Disposal;
import dev.pgquiver.core.state.Settings;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Rig;
import io.netty.channel.EventLoop;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a session's driver may rely on. */
class LoanIT {
  @AutoClose final Rig rig = new Rig().pool(1, "");
  private final Pool pool = rig.pool();
  private final PoolUser user = pool.admit(pool.users.listed(Postgres.USER));
  private final EventLoop loop = LivePools.firstLoop(rig.engine);

  private final class Request implements Claim.Claimant {
    final CompletableFuture<Loan> answer = new CompletableFuture<>();
    final Claim claim;

    Request(Loan kept) {
      claim = new Claim(this, 0, 1, Settings.NONE, 0, ServerRole.PRIMARY, kept, System.nanoTime());
    }

    @Override
    public void granted(Loan loan) {
      answer.complete(loan);
    }

    @Override
    public void refused(PgError error) {
      answer.completeExceptionally(new PgException(error));
    }
  }

  private <T> T onLoop(Callable<T> step) {
    return loop.submit(step).syncUninterruptibly().getNow();
  }

  private void runOnLoop(Runnable step) {
    loop.submit(step).syncUninterruptibly();
  }

  private Loan borrow() {
    Request request = new Request(null);
    Loan atOnce = onLoop(() -> pool.request(user, request.claim));
    return atOnce != null ? atOnce : request.answer.join();
  }

  private String ask(Loan loan, String query) {
    return onLoop(() -> loan.server().ask(query)).join().get(0).get(0);
  }

  private static void end(Loan loan, Disposal disposal) {
    loan.end(disposal, System.nanoTime());
  }

  @Test
  void aFreeServerIsReturnedAndAWaiterIsServedAfterTheReleaseHasReturned() {
    Loan first = borrow();
    Request withdrawn = new Request(null);
    Request waiter = new Request(null);
    runOnLoop(
        () -> {
          assertThat(pool.request(user, withdrawn.claim)).isNull();
          assertThat(pool.request(user, waiter.claim)).isNull();
          end(first, Disposal.CLEAN);
          pool.withdraw(withdrawn.claim);
          assertThat(waiter.answer).isNotDone();
        });
    Loan second = waiter.answer.join();
    assertThat(withdrawn.answer).isNotDone();
    runOnLoop(
        () -> {
          end(second, Disposal.CLEAN);
          assertThat(pool.request(user, new Request(null).claim).server()).isSameAs(first.server());
          assertThatThrownBy(() -> end(second, Disposal.CLOSE)).hasMessageContaining("has ended");
        });
  }

  @Test
  void aRefusalComesAfterTheRequestHasReturned() {
    rig.engine.apply(Config.EMPTY);
    Request request = new Request(null);
    runOnLoop(
        () -> {
          assertThat(pool.request(user, request.claim)).isNull();
          assertThat(request.answer).isNotDone();
        });
    assertThatThrownBy(request.answer::join).hasMessageContaining("was deleted");
  }

  @ParameterizedTest
  @CsvSource({
    "CLEAN,true,9MB,false",
    "RESET,true,9MB,true",
    "DISCARD,true,4MB,false",
    "CLOSE,false,4MB,false"
  })
  void eachDisposalDoesItsCleaning(Disposal disposal, boolean same, String workMem, boolean wiped) {
    Loan first = borrow();
    ask(first, "SELECT set_config('work_mem', '9MB', false)");
    ask(first, "BEGIN; SELECT set_config('work_mem', '1MB', false)");
    runOnLoop(() -> first.end(disposal, true, System.nanoTime()));
    Loan next = borrow();
    assertThat(next.server() == first.server()).isEqualTo(same);
    assertThat(ask(next, "SHOW work_mem")).isEqualTo(workMem);
    assertThat(onLoop(() -> !next.server().state.handTo(2, Settings.NONE).isEmpty()))
        .isEqualTo(wiped);
  }

  @Test
  void aKeptLeaseWaitsOutAPause() {
    Loan kept = borrow();
    assertThat(pool.running()).isOne();
    runOnLoop(kept::suspend);
    rig.pause(List.of("shop"), Duration.ofSeconds(5));
    Request request = new Request(kept);
    assertThat(onLoop(kept::resume)).isFalse();
    assertThat(onLoop(() -> pool.request(user, request.claim))).isNull();
    assertThat(pool.running()).isZero();
    rig.engine.controls().resume(List.of("shop"));
    assertThat(request.answer.join()).isSameAs(kept);
    assertThat(pool.running()).isOne();
  }
}
