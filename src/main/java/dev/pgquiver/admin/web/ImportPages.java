package dev.pgquiver.admin.web;

import dev.pgquiver.admin.api.Uploads;
import dev.pgquiver.admin.service.Configuration;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.Documents;
import dev.pgquiver.config.Passwords;
import dev.pgquiver.engine.Refusal;
import dev.pgquiver.migrate.Importer;
import jakarta.servlet.http.HttpSession;
import java.io.IOException;
import java.security.Principal;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.multipart.MultipartRequest;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;

/** The preview waits in the browser's session, so its passwords never go back to the page. */
@Controller
@RequestMapping("/import")
class ImportPages {
  private static final String PREVIEW = ImportPages.class.getName();

  private final Configuration configuration;

  ImportPages(Configuration configuration) {
    this.configuration = configuration;
  }

  @GetMapping
  String page(HttpSession session, Model model) {
    if (session.getAttribute(PREVIEW) instanceof Importer.Result result) {
      Config hidden = Passwords.hidden(result.toConfig());
      model
          .addAttribute("imported", hidden.pools())
          .addAttribute("document", Documents.write(hidden))
          .addAttribute("notes", result.notes());
      model.addAttribute(
          "replaced",
          hidden.pools().keySet().stream()
              .filter(configuration.current().pools()::containsKey)
              .toList());
    }
    return "import";
  }

  @PostMapping
  String preview(MultipartRequest upload, HttpSession session) throws IOException {
    session.removeAttribute(PREVIEW);
    session.setAttribute(PREVIEW, Importer.fromUpload(Uploads.sources(upload)));
    return "redirect:/import";
  }

  @PostMapping("/apply")
  String apply(HttpSession session, Principal author, RedirectAttributes flash) {
    if (!(session.getAttribute(PREVIEW) instanceof Importer.Result result)) {
      throw new Refusal(
          Refusal.Kind.CONFLICT, "there is no preview to apply; upload the files again");
    }
    configuration.merge(result.toConfig(), author.getName());
    session.removeAttribute(PREVIEW);
    return PageAdvice.done(flash, "The imported pools are in force.", "/pools");
  }
}
