package dev.pgquiver.admin.configuration;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.admin.web.Redirects;
import dev.pgquiver.admin.web.Uploads;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Passwords;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.tools.migrate.Importer;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpSession;
import java.io.IOException;
import java.security.Principal;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;

/**
 * A preview waits in the browser's session, so its passwords never go back to the page. Each has an
 * address of its own, for tabs.
 */
@Controller
@RequestMapping("/import")
public class ImportPages {
  private static final String PREVIEWS = ImportPages.class.getName();
  private static final int MAX_PREVIEWS = 5;
  private static final int MAX_REMOVALS = 500;

  private final Configuration configuration;

  ImportPages(Configuration configuration) {
    this.configuration = configuration;
  }

  /** As JSON, oldest first. */
  @SuppressWarnings("unchecked") // Only this puts the attribute there.
  private static Map<String, String> previews(HttpSession session) {
    if (session.getAttribute(PREVIEWS) == null) {
      session.setAttribute(PREVIEWS, new LinkedHashMap<String, String>());
    }
    return (Map<String, String>) session.getAttribute(PREVIEWS);
  }

  private static Importer.@Nullable Result resultOf(HttpSession session, @Nullable String preview) {
    String json = previews(session).get(preview);
    return json == null ? null : Documents.readJson(json.getBytes(UTF_8), Importer.Result.class);
  }

  @GetMapping
  @Needs(Role.ADMIN)
  String page(
      @RequestParam(required = false) @Nullable String preview, HttpSession session, Model model) {
    Importer.Result result = resultOf(session, preview);
    model.addAttribute("preview", preview);
    if (result != null) {
      Config hidden = Passwords.hidden(result.toConfig());
      Config replaced = Configuration.replacedBy(hidden, configuration.current());
      showEffects(result.toConfig(), replaced, model);
      model
          .addAttribute("imported", hidden)
          .addAttribute("document", Documents.write(hidden))
          .addAttribute("notes", result.notes());
      model
          .addAttribute("replaced", Passwords.hidden(replaced))
          .addAttribute("etag", configuration.etag(replaced));
      try {
        configuration.tryMerge(result.toConfig());
      } catch (InvalidConfig | Refusal hopeless) {
        model.addAttribute("obstacle", hopeless.getMessage());
      }
    }
    return "import";
  }

  /** What would become of the pools, console users and console rules that are replaced. */
  private static void showEffects(Config imported, Config replaced, Model model) {
    Config after = Configuration.replacedBy(replaced, Configuration.merged(imported, replaced));
    model
        .addAttribute(
            "removals", new Page.Window(0, MAX_REMOVALS).of(Removals.between(replaced, after)))
        .addAttribute("changes", Differences.between(replaced, after));
  }

  @PostMapping
  @Needs(value = Role.ADMIN, action = "import.convert")
  String preview(HttpServletRequest upload, HttpSession session) throws IOException {
    Importer.Result result = Importer.fromUpload(Uploads.sources(upload));
    String id = HexFormat.of().formatHex(Crypto.random(8));
    Map<String, String> previews = previews(session);
    previews.put(id, Documents.tree(result).toString());
    if (previews.size() > MAX_PREVIEWS) {
      previews.remove(List.copyOf(previews.keySet()).get(0));
    }
    return "redirect:/import?preview=" + id;
  }

  @PostMapping("/apply")
  @Needs(value = Role.ADMIN, action = "import.apply")
  String apply(
      @RequestParam String preview,
      @RequestParam String etag,
      HttpSession session,
      Principal author,
      RedirectAttributes flash) {
    Importer.Result result = resultOf(session, preview);
    if (result == null) {
      throw new Refusal(
          Refusal.Kind.CONFLICT, "this preview is no longer kept, so nothing was done");
    }
    configuration.merge(result.toConfig(), new Configuration.Intent(author.getName(), etag));
    previews(session).remove(preview);
    return Redirects.done(flash, "The imported pools are in force.", "/pools");
  }

  @PostMapping("/discard")
  @Needs(value = Role.ADMIN, action = "import.discard")
  String discard(@RequestParam String preview, HttpSession session, RedirectAttributes flash) {
    previews(session).remove(preview);
    return Redirects.done(flash, "The preview is discarded.", "/import");
  }
}
