package dev.pgquiver.admin.audit;

import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.Found;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.admin.web.Pager;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.appliance.journal.Event;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;

/** The list of events. */
@Controller
public class EventPages {
  private static final int PER_PAGE = 50;

  private final EventLog events;
  private final Engine engine;

  EventPages(EventLog events, Engine engine) {
    this.events = events;
    this.engine = engine;
  }

  @GetMapping("/events")
  String events(
      EventStore.Filter filter,
      @RequestParam(required = false) @Nullable Integer offset,
      Model model) {
    Pager.show(
        offset,
        PER_PAGE,
        window -> {
          Found<EventStore.Entry> found =
              events.find(filter, List.of(), window.from(), window.size());
          return new Page<>(found.entries(), found.total());
        },
        model);
    model
        .addAttribute("filter", filter)
        .addAttribute("outcomes", Event.Outcome.values())
        .addAttribute("chosenPool", filter.pool())
        .addAttribute("poolNames", poolNames(filter.pool()));
    return "events";
  }

  private List<String> poolNames(@Nullable String chosen) {
    return Stream.concat(engine.pools().stream().map(PoolSnapshot::name), Stream.ofNullable(chosen))
        .filter(name -> !name.isEmpty())
        .distinct()
        .sorted(String.CASE_INSENSITIVE_ORDER)
        .toList();
  }
}
