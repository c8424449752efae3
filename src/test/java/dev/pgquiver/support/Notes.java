package dev.pgquiver.support;

import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.Journal;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Keeps what an engine says has happened. */
public final class Notes implements Journal {
  public final Queue<Event> events = new ConcurrentLinkedQueue<>();
  public final Queue<String> lines = new ConcurrentLinkedQueue<>();

  @Override
  public void note(Event event) {
    events.add(event);
  }

  @Override
  public void log(String line) {
    lines.add(line);
  }

  public List<Event> of(String action) {
    return events.stream().filter(event -> event.action().equals(action)).toList();
  }
}
