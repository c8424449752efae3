package dev.pgquiver.admin.audit;

import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.Found;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.admin.web.PageRequests;
import dev.pgquiver.admin.web.Pager;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.config.Config;
import jakarta.servlet.http.HttpServletRequest;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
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
      HttpServletRequest request,
      Model model) {
    Pager.show(
        offset,
        PER_PAGE,
        window -> {
          Found<EventStore.Entry> found =
              events.find(filter.asPartial(), List.of(), window.from(), window.size());
          return new Page<>(found.entries(), found.total());
        },
        model);
    model
        .addAttribute("filter", filter)
        .addAttribute("outcomes", Event.Outcome.values())
        // A refresh leaves the filter's form as it is.
        .addAttribute(
            "poolChoices",
            PageRequests.isBackground(request) ? Map.of() : poolChoices(filter.pool()));
    return "events";
  }

  /** The label of each pool that exists or has events. */
  private Map<String, String> poolChoices(@Nullable String chosen) {
    Config config = engine.config();
    Map<String, String> labels =
        new TreeMap<>(String.CASE_INSENSITIVE_ORDER.thenComparing(Comparator.naturalOrder()));
    Stream.of(
            engine.pools().stream().map(PoolSnapshot::name),
            events.pools().stream(),
            Stream.ofNullable(chosen))
        .flatMap(names -> names)
        .filter(name -> !name.isEmpty())
        .forEach(
            name -> labels.put(name, config.serving(name) == null ? name + " (deleted)" : name));
    return labels;
  }
}
