package dev.pgquiver.pool.backend;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.memory.MemoryBudget;
import dev.pgquiver.memory.SharedCharge;
import dev.pgquiver.state.Notification;
import dev.pgquiver.state.Notifications;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.Stream;

/** Gathers notifications, so that a burst costs each subscriber one message and no copy. */
final class Broadcast {
  private static final int FULL = 256 * 1024;

  private final MemoryBudget budget;
  private final List<Notification> gathered = new ArrayList<>();

  /** Where in {@link #gathered} each channel's are. */
  private final Map<String, List<Integer>> places = new HashMap<>();

  private int weight;

  Broadcast(MemoryBudget budget) {
    this.budget = budget;
  }

  boolean isEmpty() {
    return gathered.isEmpty();
  }

  boolean isFull() {
    return weight >= FULL;
  }

  void add(Notification notification) {
    places
        .computeIfAbsent(notification.channel(), channel -> new ArrayList<>())
        .add(gathered.size());
    gathered.add(notification);
    weight += notification.weight();
  }

  /** Gives each subscriber those of its channels, and starts afresh. */
  <S> void send(Function<String, Stream<S>> subscribersOf, BiConsumer<S, Notifications> notify) {
    if (isEmpty()) {
      return;
    }
    Map<S, List<String>> channelsOf = new HashMap<>();
    for (String channel : places.keySet()) {
      subscribersOf
          .apply(channel)
          .forEach(
              subscriber ->
                  channelsOf.computeIfAbsent(subscriber, first -> new ArrayList<>(1)).add(channel));
    }
    SharedCharge charge = new SharedCharge(budget, weight);
    Map<List<String>, Notifications> selections = new HashMap<>();
    channelsOf.forEach(
        (subscriber, channels) -> {
          charge.retain();
          notify.accept(
              subscriber,
              selections.computeIfAbsent(
                  channels, wanted -> new Notifications(select(wanted), charge)));
        });
    charge.release();
    gathered.clear();
    places.clear();
    weight = 0;
  }

  private List<Notification> select(List<String> channels) {
    return channels.stream()
        .flatMap(channel -> requireNonNull(places.get(channel)).stream())
        .sorted()
        .map(gathered::get)
        .toList();
  }
}
