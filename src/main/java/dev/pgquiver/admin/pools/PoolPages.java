package dev.pgquiver.admin.pools;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.admin.configuration.Configuration;
import dev.pgquiver.admin.fleet.FleetControls;
import dev.pgquiver.admin.monitoring.FleetPools;
import dev.pgquiver.admin.monitoring.PoolStatus;
import dev.pgquiver.admin.monitoring.Problem;
import dev.pgquiver.admin.sessions.SessionFilter;
import dev.pgquiver.admin.sessions.Sessions;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.admin.web.Redirects;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import java.security.Principal;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;
import org.springframework.web.util.UriUtils;
import tools.jackson.databind.node.ObjectNode;

@Controller
public class PoolPages {
  private final Configuration configuration;
  private final FleetPools statuses;
  private final FleetControls controls;
  private final Sessions sessions;

  PoolPages(
      Configuration configuration, FleetPools statuses, FleetControls controls, Sessions sessions) {
    this.sessions = sessions;
    this.configuration = configuration;
    this.statuses = statuses;
    this.controls = controls;
  }

  @GetMapping("/pools")
  String pools(Model model) {
    model
        .addAttribute("pools", statuses.pools(null))
        .addAttribute("poolsByServer", controls.poolsByServer())
        .addAttribute(
            "budgets",
            statuses.servers(null).stream()
                .filter(server -> server.maxConnections() != null)
                .toList());
    return "pools";
  }

  @GetMapping("/pools/{name}")
  String pool(@PathVariable String name, @AuthenticationPrincipal Actor actor, Model model) {
    FleetPools.Report report =
        statuses.find(name, null).orElseThrow(() -> Refusal.noSuch("pool", name));
    PoolConfig config =
        Optional.ofNullable(configuration.current().serving(name))
            .orElseThrow(() -> Refusal.noSuch("pool", name));
    model
        .addAttribute("pool", report.status())
        .addAttribute("config", config)
        .addAttribute("etag", configuration.etag(config))
        .addAttribute("ownSizes", ownSizes(config))
        .addAttribute("queriesPerSecond", report.queriesPerSecond())
        .addAttribute("problems", Problem.grouped(statuses.problems(name, null)));
    model.addAttribute(
        "editable",
        actor.role() == Role.ADMIN
            && configuration.file().isEmpty()
            && configuration.current().pools().containsKey(name));
    return "pool";
  }

  @GetMapping("/new-pool")
  @Needs(Role.ADMIN)
  String create(Model model) {
    return form(model, "", PoolDocument.blank(), "");
  }

  @GetMapping("/pools/{name}/edit")
  @Needs(Role.ADMIN)
  String edit(@PathVariable String name, Model model) {
    PoolConfig pool = configuration.pool(name);
    return form(model, name, PoolDocument.of(pool), configuration.etag(pool));
  }

  /** For the form's question before it saves. */
  @GetMapping("/live/pools/{name}/clients")
  @ResponseBody
  int clients(
      @PathVariable String name,
      @RequestParam(defaultValue = "") String user,
      @AuthenticationPrincipal Actor actor) {
    if (user.isEmpty()) {
      return statuses.pool(name).totalClients();
    }
    // The wildcard's sessions are in the pools that it has made.
    List<String> pools =
        name.equals(Config.WILDCARD)
            ? statuses.pools(null).stream()
                .map(PoolStatus::name)
                .filter(made -> !configuration.current().pools().containsKey(made))
                .toList()
            : List.of(name);
    return pools.stream()
        .map(pool -> Documents.convert(Map.of("pool", pool, "user", user), SessionFilter.class))
        .mapToInt(filter -> sessions.find(filter, actor, new Page.Window(0, 1)).total())
        .sum();
  }

  private static String form(Model model, String name, ObjectNode document, String etag) {
    model
        .addAttribute("name", name)
        .addAttribute("document", document.toString())
        .addAttribute("etag", etag);
    return "pool-form";
  }

  @PostMapping("/pools/{name}/empty-cache")
  @Needs(value = Role.OPERATOR, action = "pool.empty_cache")
  String emptyCache(@PathVariable String name, RedirectAttributes flash) {
    controls.emptyCache(name);
    return done(flash, name, "The edges have been told to empty their caches.");
  }

  @PostMapping("/pools/{name}/resize")
  @Needs(value = Role.ADMIN, action = "pool.put")
  String resize(
      @PathVariable String name,
      @RequestParam int size,
      @RequestParam String etag,
      Principal author,
      RedirectAttributes flash) {
    configuration.changePool(
        name,
        pool -> pool.with(pool.backends(), pool.users(), size),
        new Configuration.Intent(author.getName(), etag));
    String others = ownSizes(configuration.pool(name));
    return others.isEmpty()
        ? done(flash, name, "The size is now " + size + ".")
        : warn(
            flash,
            name,
            "The size is now "
                + size
                + ", except for users with their own: "
                + others
                + ". Edit the pool to change those.");
  }

  private static String ownSizes(PoolConfig pool) {
    return pool.users().stream()
        .filter(user -> user.size() != null)
        .map(user -> user.name() + " has " + user.size())
        .collect(joining(", "));
  }

  @PostMapping("/pools/{name}/backends/{backend}/{action:drain|undrain}")
  @Needs(value = Role.OPERATOR, action = "backend.{action}")
  String drain(
      @PathVariable String name,
      @PathVariable String backend,
      @PathVariable String action,
      RedirectAttributes flash) {
    controls.setDrained(name, backend, action.equals("drain"));
    String obstacle = action.equals("drain") ? null : obstacle(name, backend, false);
    return obstacle != null
        ? warn(flash, name, backend + " is no longer drained, but " + obstacle + ".")
        : done(
            flash,
            name,
            backend
                + (action.equals("drain") ? " gets no new transactions." : " is back in service."));
  }

  @PostMapping("/pools/{name}/backends/{backend}/primary")
  @Needs(value = Role.ADMIN, action = "backend.primary")
  String makePrimary(
      @PathVariable String name,
      @PathVariable String backend,
      @RequestParam String etag,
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
                              ? each.withRole(
                                  each == chosen
                                      ? BackendConfig.Role.PRIMARY
                                      : BackendConfig.Role.REPLICA)
                              : each)
                  .toList(),
              pool.users(),
              pool.size());
        },
        new Configuration.Intent(author.getName(), etag));
    String obstacle = obstacle(name, backend, true);
    return obstacle == null
        ? done(flash, name, "Writes now go to " + backend + ".")
        : warn(
            flash, name, backend + " has the role primary, but takes no writes: " + obstacle + ".");
  }

  private @Nullable String obstacle(String name, String backend, boolean toWrites) {
    return statuses.pool(name).backends().stream()
        .filter(each -> each.name().equals(backend))
        .findFirst()
        .map(each -> toWrites ? each.obstacleToWrites() : each.obstacle())
        .orElse(null);
  }

  @PostMapping("/pools/{name}/delete")
  @Needs(value = Role.ADMIN, action = "pool.delete")
  String delete(
      @PathVariable String name,
      @RequestParam String etag,
      Principal author,
      RedirectAttributes flash) {
    configuration.deletePool(name, new Configuration.Intent(author.getName(), etag));
    return Redirects.done(
        flash, "Pool " + name + " is deleted. History can bring it back.", "/pools");
  }

  private static String done(RedirectAttributes flash, String name, String message) {
    return Redirects.done(flash, message, "/pools/" + UriUtils.encode(name, UTF_8));
  }

  private static String warn(RedirectAttributes flash, String name, String message) {
    return Redirects.warn(flash, message, "/pools/" + UriUtils.encode(name, UTF_8));
  }
}
