package dev.pgquiver.admin.web;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.api.Problems;
import dev.pgquiver.admin.service.Configuration;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.engine.Refusal;
import dev.pgquiver.engine.Version;
import jakarta.servlet.http.HttpServletRequest;
import java.util.Map;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpStatus;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.ModelAttribute;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;
import org.springframework.web.servlet.support.RequestContextUtils;
import org.springframework.web.servlet.view.RedirectView;
import org.springframework.web.util.UriComponentsBuilder;

/** What every page has, and what happens when a page or an action is refused. */
@ControllerAdvice(
    assignableTypes = {
      OverviewPages.class,
      PoolPages.class,
      SessionPages.class,
      HistoryPages.class,
      SettingsPages.class,
      ImportPages.class
    })
@Order(0)
class PageAdvice {
  private static final Formats FORMATS = new Formats();

  private final Configuration configuration;

  PageAdvice(Configuration configuration) {
    this.configuration = configuration;
  }

  @ModelAttribute
  void common(Model model, HttpServletRequest request) {
    model.addAttribute("f", FORMATS);
    model.addAttribute("version", Version.TEXT);
    model.addAttribute(
        "here",
        request.getRequestURI()
            + (request.getQueryString() == null ? "" : "?" + request.getQueryString()));
    model.addAttribute("configFile", configuration.file().orElse(null));
  }

  /** Goes to a page, which says what was done. */
  static String done(RedirectAttributes flash, String message, String page) {
    flash.addFlashAttribute("done", message);
    return "redirect:" + page;
  }

  @ExceptionHandler({Refusal.class, InvalidConfig.class})
  ModelAndView refused(RuntimeException refusal, HttpServletRequest request) {
    String from = request.getHeader("Referer");
    if (request.getMethod().equals("POST") && from != null) {
      RequestContextUtils.getOutputFlashMap(request).put("refused", refusal.getMessage());
      return new ModelAndView(
          new RedirectView(
              "/"
                  + requireNonNullElse(
                          UriComponentsBuilder.fromUriString(from).build().getPath(), "")
                      .replaceFirst("^[/\\\\]+", "")));
    }
    HttpStatus status =
        refusal instanceof Refusal known ? Problems.statusOf(known) : HttpStatus.BAD_REQUEST;
    return new ModelAndView(
        "error",
        Map.of(
            "status",
            status.value(),
            "error",
            status.getReasonPhrase(),
            "detail",
            String.valueOf(refusal.getMessage())),
        status);
  }
}
