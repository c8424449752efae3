package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Pager;
import org.jspecify.annotations.Nullable;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;

/** What has happened: usage and the slow log. */
@Controller
public class RecordPages {
  private static final int PER_PAGE = 50;

  private final Usage usage;
  private final FleetPools pools;

  private final CacheAdvice advice;

  RecordPages(Usage usage, FleetPools pools, CacheAdvice advice) {
    this.advice = advice;
    this.usage = usage;
    this.pools = pools;
  }

  @GetMapping("/usage")
  String usage(
      Usage.Query query,
      @RequestParam(required = false) @Nullable Integer offset,
      @AuthenticationPrincipal Actor actor,
      Model model) {
    Pager.show(offset, PER_PAGE, window -> window.of(usage.find(query, actor)), model);
    model.addAttribute("query", query).addAttribute("tables", advice.find(query, actor));
    return list("usage", query.pool(), model);
  }

  @GetMapping("/slow")
  String slow(
      @RequestParam(required = false) @Nullable String pool,
      @RequestParam(required = false) @Nullable String appliance,
      @RequestParam(required = false) @Nullable Integer offset,
      @AuthenticationPrincipal Actor actor,
      Model model) {
    Pager.show(offset, PER_PAGE, window -> window.of(usage.slow(pool, appliance, actor)), model);
    model.addAttribute("unlogged", usage.withoutSlowLog(pool));
    return list("slow", pool, model);
  }

  private String list(String template, @Nullable String pool, Model model) {
    model.addAttribute("chosenPool", pool);
    model.addAttribute("poolNames", pools.names(pool));
    return template;
  }
}
