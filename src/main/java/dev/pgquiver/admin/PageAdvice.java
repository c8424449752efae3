package dev.pgquiver.admin;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.accounts.SettingsPages;
import dev.pgquiver.admin.accounts.TeamPages;
import dev.pgquiver.admin.audit.EventPages;
import dev.pgquiver.admin.configuration.Configuration;
import dev.pgquiver.admin.configuration.HistoryPages;
import dev.pgquiver.admin.configuration.ImportPages;
import dev.pgquiver.admin.fleet.FleetControls;
import dev.pgquiver.admin.monitoring.AppliancePages;
import dev.pgquiver.admin.monitoring.Diagnosis;
import dev.pgquiver.admin.monitoring.OverviewPages;
import dev.pgquiver.admin.monitoring.RecordPages;
import dev.pgquiver.admin.pools.PausePages;
import dev.pgquiver.admin.pools.PoolPages;
import dev.pgquiver.admin.rules.RulePages;
import dev.pgquiver.admin.sessions.SessionPages;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.ApiErrors;
import dev.pgquiver.admin.web.PageRequests;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.protocol.Version;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpStatus;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.security.web.csrf.CsrfToken;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.ModelAttribute;
import org.springframework.web.method.annotation.MethodArgumentTypeMismatchException;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.support.RequestContextUtils;
import org.springframework.web.servlet.view.RedirectView;
import org.springframework.web.util.UriComponents;
import org.springframework.web.util.UriComponentsBuilder;

/** What every page has, and what happens when a page or an action is refused. */
@ControllerAdvice(
    assignableTypes = {
      OverviewPages.class,
      PoolPages.class,
      PausePages.class,
      RulePages.class,
      EventPages.class,
      SessionPages.class,
      HistoryPages.class,
      SettingsPages.class,
      ImportPages.class,
      TeamPages.class,
      RecordPages.class,
      AppliancePages.class
    })
@Order(0)
public class PageAdvice {
  private static final Formats FORMATS = new Formats();

  private final Configuration configuration;
  private final Diagnosis diagnosis;

  private final Engine engine;
  private final FleetControls controls;

  PageAdvice(
      Configuration configuration, Diagnosis diagnosis, Engine engine, FleetControls controls) {
    this.controls = controls;
    this.engine = engine;
    this.diagnosis = diagnosis;
    this.configuration = configuration;
  }

  @ModelAttribute
  void common(
      Model model, HttpServletRequest request, @AuthenticationPrincipal @Nullable Actor actor) {
    model.addAttribute("actor", actor);
    model.addAttribute("operates", actor != null && actor.role().covers(Role.OPERATOR));
    model.addAttribute("administers", actor != null && actor.role().covers(Role.ADMIN));
    model.addAttribute("f", FORMATS);
    model.addAttribute("version", Version.TEXT);
    model.addAttribute(
        "faults",
        actor != null && request.getMethod().equals("GET")
            ? Stream.concat(diagnosis.ofSilentAppliances().stream(), diagnosis.faults().stream())
                .toList()
            : List.of());
    model.addAttribute(
        "pausing",
        actor != null && request.getMethod().equals("GET") ? controls.pausing() : Map.of());
    List<String> appliances =
        Stream.concat(
                Stream.of(engine.settings().name()),
                engine.fleet().standings().stream().map(other -> other.member().name()))
            .sorted()
            .toList();
    model.addAttribute("applianceNames", appliances).addAttribute("several", appliances.size() > 1);
    model.addAttribute(
        "chosenAppliance",
        request.getMethod().equals("GET") ? request.getParameter("appliance") : null);
    model.addAttribute("configFile", configuration.file().orElse(null));
  }

  /** A login in another tab changes the token, so each refresh brings the present one. */
  @ModelAttribute
  void renewCsrfToken(HttpServletRequest request, HttpServletResponse response, CsrfToken token) {
    if (PageRequests.isBackground(request)) {
      response.setHeader(token.getHeaderName(), token.getToken());
    }
  }

  @ExceptionHandler
  ModelAndView mistyped(MethodArgumentTypeMismatchException wrong, HttpServletRequest request) {
    return refused(
        new InvalidConfig(
            "",
            "the "
                + wrong.getName()
                + " is not "
                + (wrong.getRequiredType() != null && wrong.getRequiredType().isEnum()
                    ? "one of the choices"
                    : "a whole number")),
        request);
  }

  @ExceptionHandler({Refusal.class, InvalidConfig.class})
  ModelAndView refused(RuntimeException refusal, HttpServletRequest request) {
    String from = request.getHeader("Referer");
    HttpStatus status =
        refusal instanceof Refusal known ? ApiErrors.statusOf(known) : HttpStatus.BAD_REQUEST;
    if (request.getMethod().equals("POST") && from != null && status != HttpStatus.FORBIDDEN) {
      RequestContextUtils.getOutputFlashMap(request).put("refused", refusal.getMessage());
      UriComponents page = UriComponentsBuilder.fromUriString(from).build();
      String back =
          "/"
              + requireNonNullElse(page.getPath(), "").replaceFirst("^[/\\\\]+", "")
              + (page.getQuery() == null ? "" : "?" + page.getQuery());
      // A brace would be taken for the start of a variable.
      return new ModelAndView(new RedirectView(back.replace("{", "%7B")));
    }
    return new ModelAndView(
        "error",
        Map.of("status", status.value(), "detail", String.valueOf(refusal.getMessage())),
        status);
  }
}
