package dev.pgquiver.support;

import static org.awaitility.Awaitility.await;

import dev.pgquiver.core.protocol.PgException;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;

/** Lets tests use checked exceptions inside lambdas. */
public final class Attempt {
  public interface Step {
    void run() throws Exception;
  }

  private Attempt() {}

  public static <T> T get(Callable<T> step) {
    try {
      return step.call();
    } catch (RuntimeException failure) {
      throw failure;
    } catch (Exception failure) {
      throw new IllegalStateException(failure);
    }
  }

  public static void run(Step step) {
    get(
        () -> {
          step.run();
          return null;
        });
  }

  public static <T> CompletableFuture<T> inBackground(Callable<T> step) {
    return CompletableFuture.supplyAsync(() -> get(step), task -> new Thread(task).start());
  }

  public static void eventually(Step assertion) {
    await()
        .pollInSameThread()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(25))
        .atMost(Duration.ofSeconds(60))
        .ignoreExceptions()
        .untilAsserted(assertion::run);
  }

  /** Waits until an assertion has held for so long on end. */
  public static void during(Duration span, Step assertion) {
    await()
        .pollInSameThread()
        .during(span)
        .atMost(Duration.ofSeconds(60))
        .untilAsserted(assertion::run);
  }

  /** The SQLSTATE with which a step is refused. */
  public static String refusal(Step step) {
    try {
      run(step);
      return "not refused";
    } catch (PgException refused) {
      return refused.error().code();
    }
  }
}
