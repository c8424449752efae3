package dev.pgquiver.core.session;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.protocol.ClientMessages;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.function.BiConsumer;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class ReplyQueueTest {
  /** A model of the server answers at random moments, and fails at random messages. */
  @Property(seed = "1", tries = 3000)
  void everyMessageGetsTheOutcomeThatTheServerGaveIt(@ForAll long seed) {
    Random random = new Random(seed);
    ReplyQueue queue = new ReplyQueue();
    Queue<Character> unread = new ArrayDeque<>();
    Map<DueReply, Integer> places = new IdentityHashMap<>();
    List<String> outcomes = new ArrayList<>();
    List<String> truth = new ArrayList<>();
    BiConsumer<DueReply, String> note =
        (reply, outcome) -> assertThat(outcomes.set(places.get(reply), outcome)).isEqualTo("due");
    boolean ignoring = false;
    for (int step = 0; step <= 40 || !unread.isEmpty(); step++) {
      char request = step == 40 ? 'S' : "PBCDEQS".charAt(random.nextInt(7));
      if (step <= 40 && (request == 'S' || !queue.isSkipping())) {
        DueReply reply = new DueReply(request, DueReply.Origin.CLIENT, null);
        places.put(reply, outcomes.size());
        outcomes.add("due");
        unread.add(request);
        queue.add(reply);
      }
      while (!unread.isEmpty() && random.nextBoolean()) {
        char read = unread.remove();
        ignoring &= read != 'S';
        boolean fails = !ignoring && random.nextInt(6) == 0;
        boolean failsBatch = fails && !ClientMessages.endsBatch(read);
        truth.add(ignoring ? "skipped" : failsBatch ? "failed" : "done");
        List<DueReply> lost = fails ? queue.fail() : List.of();
        for (int i = 0; i < lost.size(); i++) {
          note.accept(lost.get(i), i == lost.size() - 1 ? "failed" : "skipped");
        }
        ignoring |= failsBatch;
        if (!ignoring) {
          note.accept(queue.remove(), "done");
        }
      }
    }
    assertThat(outcomes).isEqualTo(truth);
    assertThat(
            List.of(queue.isEmpty(), queue.awaitsReady(), queue.isBatchOpen(), queue.isSkipping()))
        .containsExactly(true, false, false, false);
  }
}
