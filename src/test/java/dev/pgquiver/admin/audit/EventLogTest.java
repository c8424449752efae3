package dev.pgquiver.admin.audit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.EventStore.Entry;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.store.StoreAddress;
import dev.pgquiver.appliance.journal.Event;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EventLogTest {
  private static final EventStore.Filter ALL =
      new EventStore.Filter(null, null, null, null, null, null);
  @AutoClose final DataDirectory directory;
  @AutoClose final Store store;

  EventLogTest(@TempDir Path data) {
    directory = new DataDirectory(data, null);
    store = new Store(StoreAddress.inDirectory(data), directory.vault());
    store.open();
  }

  private EventLog newLog() {
    return new EventLog(new EventStore(store), new LocalCopy(directory), "one");
  }

  @Test
  void anActionThatTheStoreCouldNotTakeIsStoredAfterARestart() {
    store.setForeign(true);
    try (EventLog log = newLog()) {
      AuditEntry.begin("ann", "", "pool.pause").end(log);
    }
    store.setForeign(false);
    for (int restart = 0; restart < 2; restart++) {
      try (EventLog log = newLog()) {
        assertThat(log.find(ALL, List.of(), 0, 10).entries())
            .extracting(entry -> entry.event().actor())
            .containsExactly("ann");
      }
    }
  }

  private static Event failedLogin(String user, String detail) {
    return new Event(user, "10.0.0.1", "login", "shop", "pool shop", Event.Outcome.REFUSED, detail);
  }

  @Test
  void repeatsAreCountedAndStrangersAreBounded() {
    try (EventLog log = newLog()) {
      IntStream.range(0, 50).forEach(n -> log.note(failedLogin("app", "attempt " + n)));
      IntStream.range(0, 5_000).forEach(n -> log.note(failedLogin("guess" + n, "wrong")));
      List<Entry> entries = log.find(ALL, List.of(), 0, 1_000).entries();
      assertThat(entries).hasSize(Repeats.MAX_OPEN + 1);
      assertThat(entries.stream().mapToLong(Entry::count).sum()).isEqualTo(5_050);
      assertThat(entries.get(0).event().actor()).isEqualTo(Repeats.OTHERS);
      assertThat(entries.get(Repeats.MAX_OPEN))
          .extracting(Entry::count, entry -> entry.event().detail())
          .containsExactly(50L, "attempt 49");
    }
  }

  @Test
  void aRepeatLongAfterTheFirstIsListedAgain() {
    Repeats repeats = new Repeats("one");
    Instant later = Instant.EPOCH.plus(Repeats.OPEN_FOR).plusSeconds(1);
    repeats.count(failedLogin("app", null), Instant.EPOCH);
    repeats.closeOld(later);
    assertThat(repeats.count(failedLogin("app", null), later))
        .extracting(Entry::id, Entry::count)
        .containsExactly(2L, 1L);
  }

  @Test
  void anActionInSeveralPoolsIsListedForEachAndALineBreakForgesNoName() {
    try (EventLog log = newLog()) {
      AuditEntry.begin("ann", "", "pool.pause").in(List.of("shop", "books")).end(log);
      AuditEntry.begin("bob\nadmin", "", "pools.other").end(log);
      assertThat(log.find(ALL, List.of(), 0, 10).entries())
          .extracting(
              entry -> entry.event().actor(), entry -> entry.event().pool(), Entry::appliance)
          .containsExactlyInAnyOrder(
              tuple("ann", "shop", "one"),
              tuple("ann", "books", "one"),
              tuple("bob admin", null, "one"));
    }
  }
}
