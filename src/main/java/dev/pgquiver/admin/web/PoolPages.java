package dev.pgquiver.admin.web;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.metrics.History;
import dev.pgquiver.admin.service.Configuration;
import dev.pgquiver.admin.service.Diagnosis;
import dev.pgquiver.admin.service.PoolStatus;
import dev.pgquiver.admin.service.PoolStatuses;
import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.config.BackendConfig.Role;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.DatabaseUrl;
import dev.pgquiver.config.Documents;
import dev.pgquiver.config.Passwords;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.PoolSnapshot;
import dev.pgquiver.engine.Refusal;
import java.security.Principal;
import java.time.Duration;
import java.util.List;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;
import org.springframework.web.util.UriUtils;
import tools.jackson.databind.node.ObjectNode;

@Controller
class PoolPages {
  private static final Duration PAUSE_LIMIT = Duration.ofSeconds(20);

  private final Configuration configuration;
  private final PoolStatuses statuses;
  private final Diagnosis diagnosis;
  private final History history;
  private final Engine engine;

  PoolPages(
      Configuration configuration,
      PoolStatuses statuses,
      Diagnosis diagnosis,
      History history,
      Engine engine) {
    this.configuration = configuration;
    this.statuses = statuses;
    this.diagnosis = diagnosis;
    this.history = history;
    this.engine = engine;
  }

  @GetMapping("/pools")
  String pools(Model model) {
    model.addAttribute("pools", statuses.pools());
    return "pools";
  }

  @GetMapping("/pools/{name}")
  String pool(@PathVariable String name, Model model) {
    PoolSnapshot live = engine.pool(name);
    PoolStatus status = statuses.pool(name);
    model
        .addAttribute("pool", status)
        .addAttribute("config", live.config())
        .addAttribute("recent", history.lastMinute(live));
    model.addAttribute(
        "problems",
        diagnosis.problems(List.of(status)).stream()
            .filter(problem -> problem.text().startsWith(name))
            .toList());
    model.addAttribute(
        "editable",
        configuration.file().isEmpty() && configuration.current().pools().containsKey(name));
    return "pool";
  }

  @GetMapping("/new-pool")
  String create(Model model) {
    return form(
        model, "", DatabaseUrl.parse("", "postgres://user@127.0.0.1/database").toPool(), "");
  }

  @GetMapping("/pools/{name}/edit")
  String edit(@PathVariable String name, Model model) {
    Config config = configuration.current();
    model.addAttribute("clients", engine.pool(name).clients());
    return form(
        model,
        name,
        Configuration.poolOf(Passwords.hidden(config), name),
        configuration.etag(Configuration.poolOf(config, name)));
  }

  private static String form(Model model, String name, PoolConfig pool, String etag) {
    ObjectNode document = (ObjectNode) Documents.tree(pool);
    if (name.isEmpty()) {
      document.remove(List.of("database", "users"));
    }
    model
        .addAttribute("name", name)
        .addAttribute("document", document.toString())
        .addAttribute("etag", etag);
    return "pool-form";
  }

  @PostMapping("/pools/{name}/{action:pause|resume|reconnect|enable}")
  String act(@PathVariable String name, @PathVariable String action, RedirectAttributes flash) {
    switch (action) {
      case "pause" -> engine.pause(List.of(name), PAUSE_LIMIT);
      case "resume" -> engine.resume(name);
      case "enable" -> engine.setDisabled(name, false);
      default -> engine.reconnect(name);
    }
    return done(
        flash,
        name,
        action.equals("reconnect")
            ? "Server connections are being replaced."
            : "The pool is " + action + "d.");
  }

  @PostMapping("/pools/{name}/resize")
  String resize(
      @PathVariable String name,
      @RequestParam int size,
      Principal author,
      RedirectAttributes flash) {
    configuration.changePool(
        name, pool -> pool.with(pool.backends(), pool.users(), size), author.getName());
    return done(flash, name, "The size is now " + size + ".");
  }

  @PostMapping("/pools/{name}/backends/{backend}/{action:drain|undrain}")
  String drain(
      @PathVariable String name,
      @PathVariable String backend,
      @PathVariable String action,
      RedirectAttributes flash) {
    engine.setDrained(name, backend, action.equals("drain"));
    return done(
        flash,
        name,
        backend + (action.equals("drain") ? " gets no new transactions." : " is back in service."));
  }

  @PostMapping("/pools/{name}/backends/{backend}/primary")
  String makePrimary(
      @PathVariable String name,
      @PathVariable String backend,
      Principal author,
      RedirectAttributes flash) {
    configuration.changePool(
        name,
        pool -> {
          BackendConfig chosen =
              pool.backends().stream()
                  .filter(each -> each.name().equals(backend))
                  .findFirst()
                  .orElseThrow(() -> Refusal.noSuch("backend", backend));
          return pool.with(
              pool.backends().stream()
                  .map(
                      each ->
                          each.shard().equals(chosen.shard())
                              ? each.withRole(each == chosen ? Role.PRIMARY : Role.REPLICA)
                              : each)
                  .toList(),
              pool.users(),
              pool.size());
        },
        author.getName());
    return done(flash, name, "Writes now go to " + backend + ".");
  }

  @PostMapping("/pools/{name}/delete")
  String delete(@PathVariable String name, Principal author, RedirectAttributes flash) {
    configuration.deletePool(name, new Configuration.Intent(author.getName(), null));
    return PageAdvice.done(
        flash, "Pool " + name + " is deleted. History can bring it back.", "/pools");
  }

  private static String done(RedirectAttributes flash, String name, String message) {
    return PageAdvice.done(flash, message, "/pools/" + UriUtils.encode(name, UTF_8));
  }
}
