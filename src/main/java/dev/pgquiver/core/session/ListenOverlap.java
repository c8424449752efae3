package dev.pgquiver.core.session;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Joins what a borrowed server has heard on new channels to what the shared listener hears. The
 * server listens until the shared listener does, so nothing falls between them. What both have
 * heard is delivered once.
 */
final class ListenOverlap {
  private enum Stage {
    /** The server's notifications go to the client, and the shared listener's wait. */
    SERVER_LISTENS,
    /** The shared listener has yet to catch up with the moment at which the server stopped. */
    CATCHING_UP,
    /** All copies are among the batches that wait for the client. */
    SKIPPING
  }

  private final Set<String> channels = new HashSet<>();

  /** How often the server has given each channel and payload. The two name senders differently. */
  private final Map<ByteBuffer, Integer> heard = new HashMap<>();

  private Stage stage = Stage.SERVER_LISTENS;
  private int weight;
  private int batchesLeft;

  void open(Set<String> added) {
    channels.clear();
    channels.addAll(added);
    stage = Stage.SERVER_LISTENS;
  }

  boolean takesFromServer(String channel) {
    return stage == Stage.SERVER_LISTENS && channels.contains(channel);
  }

  void noteHeard(byte[] body) {
    heard.merge(withoutSender(body), 1, Integer::sum);
    weight += body.length + 128;
  }

  /** About how many bytes it keeps in memory. */
  int weight() {
    return weight;
  }

  /** Returns whether the shared listener must now catch up, since it may bring copies. */
  boolean stopServer() {
    if (stage != Stage.SERVER_LISTENS) {
      return false;
    }
    stage = heard.isEmpty() ? Stage.SKIPPING : Stage.CATCHING_UP;
    return stage == Stage.CATCHING_UP;
  }

  /** The shared listener has answered, and so many of its batches wait for the client. */
  void noteAnswer(int waiting) {
    if (stage == Stage.CATCHING_UP) {
      stage = Stage.SKIPPING;
      batchesLeft = waiting;
    }
  }

  /** Whether the shared listener's notifications on this channel must wait. */
  boolean holdsBack(String channel) {
    return stage != Stage.SKIPPING && channels.contains(channel);
  }

  /** Whether the client has had this one from the server. Ask once for each. */
  boolean takeCopy(byte[] body) {
    ByteBuffer key = withoutSender(body);
    boolean copy = heard.containsKey(key);
    heard.computeIfPresent(key, (same, count) -> count == 1 ? null : count - 1);
    return copy;
  }

  void noteBatchDelivered() {
    batchesLeft--;
  }

  boolean isOver() {
    return stage == Stage.SKIPPING && batchesLeft <= 0;
  }

  private static ByteBuffer withoutSender(byte[] body) {
    return ByteBuffer.wrap(body, Integer.BYTES, body.length - Integer.BYTES);
  }
}
