package dev.pgquiver.appliance.backend;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.memory.SharedCharge;
import dev.pgquiver.core.state.Notification;
import dev.pgquiver.core.state.Notifications;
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
    Map<String, SharedCharge> charges = new HashMap<>();
    places.forEach(
        (channel, own) -> {
          SharedCharge charge =
              new SharedCharge(
                  budget, own.stream().mapToInt(place -> gathered.get(place).weight()).sum());
          charges.put(channel, charge);
          subscribersOf
              .apply(channel)
              .forEach(
                  subscriber -> {
                    charge.retain();
                    channelsOf
                        .computeIfAbsent(subscriber, first -> new ArrayList<>(1))
                        .add(channel);
                  });
          charge.release();
        });
    Map<List<String>, Notifications> selections = new HashMap<>();
    for (List<String> wanted : channelsOf.values()) {
      selections.computeIfAbsent(
          wanted,
          channels ->
              new Notifications(
                  select(channels),
                  channels.stream().map(channel -> requireNonNull(charges.get(channel))).toList()));
    }
    channelsOf.forEach(
        (subscriber, channels) ->
            notify.accept(subscriber, requireNonNull(selections.get(channels))));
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
