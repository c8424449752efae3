package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.store.Sample;
import java.util.List;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** What the charts draw. */
@RestController
class LiveData {
  private final History history;

  LiveData(History history) {
    this.history = history;
  }

  @GetMapping("/live/history")
  List<Sample> samples(
      @RequestParam(defaultValue = "1h") String window,
      @RequestParam(defaultValue = "0") long after) {
    return history.over(window).stream().filter(sample -> sample.time() > after).toList();
  }
}
