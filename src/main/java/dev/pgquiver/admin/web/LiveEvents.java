package dev.pgquiver.admin.web;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.admin.metrics.History;
import dev.pgquiver.engine.Refusal;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.context.event.EventListener;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;

/** The stream of samples that moves the charts and tells a page when to refresh. */
@RestController
@RequestMapping("/live")
class LiveEvents {
  private static final int MAX_PAGES = 100;
  private static final long STREAM_MS = 600_000;

  private final History history;
  private final Set<SseEmitter> pages = ConcurrentHashMap.newKeySet();

  /** A browser that stops reading must not hold up sampling. */
  private final ExecutorService sender =
      new ThreadPoolExecutor(
          0,
          MAX_PAGES,
          30,
          SECONDS,
          new SynchronousQueue<>(),
          new DefaultThreadFactory("pgquiver-live", true),
          new ThreadPoolExecutor.DiscardPolicy());

  LiveEvents(History history) {
    this.history = history;
    history.onSample(
        sample ->
            pages.forEach(
                page -> sender.execute(() -> send(page, SseEmitter.event().data(sample)))));
  }

  @GetMapping("/history")
  List<History.Sample> lastHour() {
    return history.lastHour();
  }

  @GetMapping("/events")
  SseEmitter events() {
    if (pages.size() >= MAX_PAGES) {
      throw new Refusal(
          Refusal.Kind.UNAVAILABLE, MAX_PAGES + " pages are open, the limit; close some");
    }
    SseEmitter page = new SseEmitter(STREAM_MS);
    pages.add(page);
    page.onTimeout(page::complete);
    page.onCompletion(() -> pages.remove(page));
    send(page, SseEmitter.event().reconnectTime(1_000));
    return page;
  }

  private void send(SseEmitter page, SseEmitter.SseEventBuilder event) {
    try {
      page.send(event);
    } catch (IOException | IllegalStateException gone) {
      pages.remove(page);
    }
  }

  @EventListener(ContextClosedEvent.class)
  void close() {
    pages.forEach(SseEmitter::complete);
  }
}
