package dev.pgquiver.appliance.fleet;

import java.time.Duration;

/**
 * Something that one appliance can ask of another. Questions and answers travel as JSON, and fields
 * that the reader does not know are ignored, so that two releases can work side by side.
 *
 * @param limit how long the answer may take while the other appliance is still heard from
 */
public record Call<Q, A>(String name, Class<Q> question, Class<A> answer, Duration limit) {
  private static final Duration USUAL_LIMIT = Duration.ofSeconds(20);

  public static <Q, A> Call<Q, A> of(String name, Class<Q> question, Class<A> answer) {
    return new Call<>(name, question, answer, USUAL_LIMIT);
  }

  public Call<Q, A> within(Duration other) {
    return new Call<>(name, question, answer, other);
  }
}
