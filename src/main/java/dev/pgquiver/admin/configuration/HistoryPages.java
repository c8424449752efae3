package dev.pgquiver.admin.configuration;

import dev.pgquiver.admin.fleet.SessionLocator;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Pager;
import dev.pgquiver.admin.web.Redirects;
import dev.pgquiver.core.config.Role;
import java.security.Principal;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;

@Controller
public class HistoryPages {
  private final Configuration configuration;
  private final SessionLocator sessions;

  HistoryPages(Configuration configuration, SessionLocator sessions) {
    this.configuration = configuration;
    this.sessions = sessions;
  }

  @GetMapping("/history")
  String history(@RequestParam(required = false) @Nullable Integer offset, Model model) {
    Pager.show(offset, 20, configuration::revisions, model);
    model.addAttribute("clients", sessions.count());
    model
        .addAttribute("etag", configuration.etag(configuration.current()))
        .addAttribute("hash", ConfigHash.of(configuration.current()))
        .addAttribute("fileProblem", configuration.fileProblem().orElse(null));
    return "history";
  }

  /** Shows what a rollback would change. */
  @GetMapping("/revisions/{id}/rollback")
  @Needs(Role.ADMIN)
  String preview(@PathVariable long id, @RequestParam(defaultValue = "") String pool, Model model) {
    model
        .addAttribute("id", id)
        .addAttribute("etag", configuration.etag(configuration.current()))
        .addAttribute("chosenPool", pool)
        .addAttribute("poolNames", configuration.poolsChangedSince(id))
        .addAttribute("changes", configuration.tryRollBack(id, pool.isEmpty() ? null : pool, null));
    return "rollback";
  }

  @PostMapping("/revisions/{id}/rollback")
  @Needs(value = Role.ADMIN, action = "config.rollback")
  String rollBack(
      @PathVariable long id,
      @RequestParam String etag,
      @RequestParam(defaultValue = "") String pool,
      Principal author,
      RedirectAttributes flash) {
    configuration.rollBack(
        id, pool.isEmpty() ? null : pool, new Configuration.Intent(author.getName(), etag));
    return Redirects.done(
        flash,
        (pool.isEmpty() ? "The configuration" : "Pool " + pool)
            + " of revision "
            + id
            + " is in force.",
        "/history");
  }
}
