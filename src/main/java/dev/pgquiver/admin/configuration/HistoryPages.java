package dev.pgquiver.admin.configuration;

import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Pager;
import dev.pgquiver.admin.web.Redirects;
import dev.pgquiver.appliance.engine.Engine;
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
  private final Engine engine;

  HistoryPages(Configuration configuration, Engine engine) {
    this.configuration = configuration;
    this.engine = engine;
  }

  @GetMapping("/history")
  String history(@RequestParam(required = false) @Nullable Integer offset, Model model) {
    Pager.show(offset, 20, configuration::revisions, model);
    model.addAttribute("clients", engine.sessionCount());
    model
        .addAttribute("etag", configuration.etag(configuration.current()))
        .addAttribute("hash", ConfigHash.of(configuration.current()))
        .addAttribute("fileProblem", configuration.fileProblem().orElse(null));
    return "history";
  }

  @PostMapping("/revisions/{id}/rollback")
  @Needs(value = Role.ADMIN, action = "config.rollback")
  String rollBack(
      @PathVariable long id,
      @RequestParam String etag,
      Principal author,
      RedirectAttributes flash) {
    configuration.rollBack(id, new Configuration.Intent(author.getName(), etag));
    return Redirects.done(
        flash, "The configuration of revision " + id + " is in force.", "/history");
  }
}
