package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.store.Sample;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** What the charts draw. */
@RestController
class LiveData {
  private final Charts charts;

  LiveData(Charts charts) {
    this.charts = charts;
  }

  @GetMapping("/live/history")
  List<Sample> samples(
      @RequestParam(defaultValue = "1h") String window,
      @RequestParam(defaultValue = "0") long after,
      @RequestParam(required = false) @Nullable String appliance) {
    return charts.over(window, after, appliance);
  }
}
