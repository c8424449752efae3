package dev.pgquiver.server;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.protocol.Frontend;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class ReplyQueueTest {
  private static final Map<Character, String> REPLIES =
      Map.of('P', "1", 'B', "2", 'C', "3", 'D', "tT", 'E', "DDC", 'Q', "TDCZ", 'S', "Z");

  /** A model of the server answers at random moments, and fails at random messages. */
  @Property(seed = "1", tries = 3000)
  void everyMessageGetsTheOutcomeThatTheServerGaveIt(@ForAll long seed) {
    Random random = new Random(seed);
    ReplyQueue queue = new ReplyQueue();
    Queue<Character> unread = new ArrayDeque<>();
    List<String> outcomes = new ArrayList<>();
    List<String> truth = new ArrayList<>();
    boolean ignoring = false;
    for (int step = 0; step <= 40 || !unread.isEmpty(); step++) {
      char request = step == 40 ? 'S' : "PBCDEQS".charAt(random.nextInt(7));
      if (step <= 40 && (request == 'S' || !queue.isSkipping())) {
        unread.add(request);
        queue.add(recording(request, outcomes));
      }
      while (!unread.isEmpty() && random.nextBoolean()) {
        char read = unread.remove();
        ignoring &= read != 'S';
        boolean fails = !ignoring && random.nextInt(6) == 0;
        String replies =
            ignoring ? "" : !fails ? REPLIES.get(read) : Frontend.endsBatch(read) ? "EZ" : "E";
        truth.add(ignoring ? "skipped" : replies.equals("E") ? "failed" : "done");
        ignoring |= replies.equals("E");
        replies.chars().forEach(reply -> queue.accept((char) reply));
      }
    }
    assertThat(outcomes).isEqualTo(truth);
    assertThat(
            List.of(queue.isEmpty(), queue.awaitsReady(), queue.isBatchOpen(), queue.isSkipping()))
        .containsExactly(true, false, false, false);
  }

  private static Expected recording(char request, List<String> outcomes) {
    int place = outcomes.size();
    outcomes.add("due");
    return new Expected(request, false) {
      @Override
      void succeeded() {
        assertThat(outcomes.set(place, "done")).isEqualTo("due");
      }

      @Override
      void undo(boolean failed) {
        assertThat(outcomes.set(place, failed ? "failed" : "skipped")).isEqualTo("due");
      }
    };
  }
}
