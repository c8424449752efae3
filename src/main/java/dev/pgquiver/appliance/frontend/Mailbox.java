package dev.pgquiver.appliance.frontend;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Takes things from any thread to one loop, with one task however far that loop is behind. */
final class Mailbox<T> {
  private @Nullable List<T> items;

  /** Returns whether it was empty, so that a {@link #takeAll} must be arranged. */
  synchronized boolean add(T item) {
    if (items == null) {
      items = new ArrayList<>(1);
    }
    items.add(item);
    return items.size() == 1;
  }

  synchronized List<T> takeAll() {
    List<T> all = requireNonNull(items);
    items = null;
    return all;
  }
}
