package dev.pgquiver.admin.audit;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.EventStore.Entry;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.appliance.journal.Event;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EventLogTest {
  private static final EventStore.Filter ALL = new EventStore.Filter(null, null, null, null, null);

  @AutoClose final DataDirectory directory;
  @AutoClose final Store store;

  EventLogTest(@TempDir Path data) {
    directory = new DataDirectory(data, null);
    store = new Store(directory);
    store.migrate();
  }

  private static Event failedLogin(String user, String detail) {
    return new Event(user, "10.0.0.1", "login", "shop", "pool shop", Event.Outcome.REFUSED, detail);
  }

  @Test
  void repeatsAreCountedAndStrangersAreBounded() {
    try (EventLog log = new EventLog(new EventStore(store))) {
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
    Repeats repeats = new Repeats(0);
    Instant later = Instant.EPOCH.plus(Repeats.OPEN_FOR).plusSeconds(1);
    repeats.count(failedLogin("app", null), Instant.EPOCH);
    repeats.closeOld(later);
    assertThat(repeats.count(failedLogin("app", null), later))
        .extracting(Entry::id, Entry::count)
        .containsExactly(2L, 1L);
  }

  @Test
  void noFloodPushesOutAnOperatorsAction() {
    EventStore events = new EventStore(store);
    events.save(
        IntStream.range(0, EventStore.KEPT + 10)
            .mapToObj(
                n ->
                    new Entry(
                        n,
                        Instant.ofEpochSecond(n),
                        failedLogin("u" + n, null),
                        1,
                        Instant.EPOCH,
                        n == 0))
            .toList());
    events.trim();
    assertThat(events.find(ALL, List.of(), EventStore.KEPT - 1, 5).entries())
        .extracting(Entry::id)
        .containsExactly(10L, 0L);
  }

  @Test
  void filtersTakeTextAsText() {
    try (EventLog log = new EventLog(new EventStore(store))) {
      AuditEntry.begin("ann", "", "pool.pause").in(List.of("shop", "50%")).end(log);
      AuditEntry.begin("bob\nadmin", "", "pools.other").end(log);
      Function<EventStore.Filter, Integer> count =
          filter -> log.find(filter, List.of(), 0, 10).total();
      assertThat(count.apply(new EventStore.Filter(null, null, "pool", "ok", null))).isEqualTo(2);
      assertThat(count.apply(new EventStore.Filter("bob admin", null, null, null, "APPLIANCE")))
          .isOne();
      assertThat(count.apply(new EventStore.Filter(null, null, null, null, "%"))).isOne();
      assertThat(log.find(ALL, List.of("shop"), 0, 10).total()).isOne();
    }
  }
}
