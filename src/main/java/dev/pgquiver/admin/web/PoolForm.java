package dev.pgquiver.admin.web;

import dev.pgquiver.admin.service.Configuration;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.Refusal;
import java.security.Principal;
import java.util.List;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/**
 * What the pool form calls. It stays on its page meanwhile, so typed passwords are never sent back.
 */
@RestController
@RequestMapping("/live/pool")
class PoolForm {
  /** Mistakes are an expected outcome of a form, so they come with status 200. */
  record Outcome(List<InvalidConfig.Problem> errors, List<Engine.Trial> trials) {}

  private final Configuration configuration;

  PoolForm(Configuration configuration) {
    this.configuration = configuration;
  }

  @PostMapping("/test")
  Outcome test(@RequestParam String name, @RequestBody PoolConfig pool) {
    return new Outcome(List.of(), configuration.test(name, pool));
  }

  @PostMapping("/save")
  Outcome save(
      @RequestParam String name,
      @RequestParam String etag,
      @RequestBody PoolConfig pool,
      Principal author) {
    if (etag.isEmpty()) {
      configuration.createPool(name, pool, author.getName());
    } else {
      configuration.putPool(name, pool, new Configuration.Intent(author.getName(), etag));
    }
    return new Outcome(List.of(), List.of());
  }

  @ExceptionHandler({InvalidConfig.class, Refusal.class})
  Outcome mistaken(RuntimeException mistake) {
    return new Outcome(
        mistake instanceof InvalidConfig invalid
            ? invalid.problems()
            : List.of(new InvalidConfig.Problem("", String.valueOf(mistake.getMessage()))),
        List.of());
  }
}
