package dev.pgquiver.admin.accounts;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.fleet.SessionLocator;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Spelling;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.net.URLDecoder;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springdoc.core.customizers.OperationCustomizer;
import org.springframework.context.annotation.Bean;
import org.springframework.core.Ordered;
import org.springframework.stereotype.Component;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;
import org.springframework.web.util.UriComponentsBuilder;
import org.springframework.web.util.UriUtils;

/**
 * Holds every route of the API and the dashboard to its {@link Needs}, and records what was done or
 * refused.
 */
@Component
class RouteGuard
    implements HandlerInterceptor, HandlerExceptionResolver, Ordered, WebMvcConfigurer {
  /** What a path can name, besides a pool. */
  private static final List<String> THINGS =
      List.of("backend", "session", "account", "token", "revision", "appliance");

  private final SessionLocator sessions;
  private final EventLog events;

  RouteGuard(SessionLocator sessions, EventLog events) {
    this.sessions = sessions;
    this.events = events;
  }

  @Override
  public void addInterceptors(InterceptorRegistry registry) {
    registry.addInterceptor(this).excludePathPatterns("/login");
  }

  static Role roleFor(HandlerMethod route) {
    Needs needs = route.getMethodAnnotation(Needs.class);
    return needs != null
        ? needs.value()
        : route.hasMethodAnnotation(GetMapping.class) ? Role.VIEWER : Role.ADMIN;
  }

  @Bean
  OperationCustomizer rolesInDescriptions() {
    return (operation, route) ->
        operation.description(
            (requireNonNullElse(operation.getDescription(), "")
                    + " Needs the role "
                    + Spelling.of(roleFor(route))
                    + ".")
                .strip());
  }

  @Override
  public boolean preHandle(
      HttpServletRequest request, HttpServletResponse response, Object handler) {
    if (request.getDispatcherType() != DispatcherType.REQUEST
        || !(handler instanceof HandlerMethod route)
        || !route.getBeanType().getName().startsWith("dev.pgquiver.")) {
      return true;
    }
    Actor actor =
        Logins.actor().orElseThrow(() -> new Refusal(Refusal.Kind.FORBIDDEN, "log in first"));
    Needs needs = route.getMethodAnnotation(Needs.class);
    String pool = poolOf(request, needs);
    try {
      actor.require(roleFor(route));
      String session = idOf(request, "session");
      if (pool == null && session != null && !actor.pools().isEmpty()) {
        throw Refusal.noSuch("session", session);
      }
      if (pool != null || needs == null || !needs.filtersPools()) {
        actor.requireReach(pool);
      }
      boolean reads = route.hasMethodAnnotation(GetMapping.class);
      if (!reads
          && parameter(request, "dryRun") != null
          && Stream.of(route.getMethod().getParameters())
              .noneMatch(each -> each.getName().equals("dryRun"))) {
        throw new InvalidConfig(
            "dryRun",
            "is only for PUT /config, PUT /pools/{name} and a rollback; nothing was done");
      }
      if (!reads || (needs != null && !needs.action().isEmpty())) {
        begin(request, actor, needs, pool);
      }
      return true;
    } catch (Refusal | InvalidConfig refusal) {
      AuditEntry entry = begin(request, actor, needs, pool);
      entry.fail(
          refusal instanceof Refusal known && known.kind() == Refusal.Kind.FORBIDDEN
              ? Event.Outcome.REFUSED
              : Event.Outcome.FAILED,
          refusal.getMessage());
      entry.markMinor();
      entry.end(events);
      throw refusal;
    }
  }

  /** The pool that the request names: in its path, by one of its sessions, or as a filter. */
  private @Nullable String poolOf(HttpServletRequest request, @Nullable Needs needs) {
    String session = idOf(request, "session");
    if (session != null) {
      return session.matches("\\d{1,18}")
          ? sessions.poolOf(Long.parseLong(session)).orElse(null)
          : null;
    }
    String named =
        needs != null && needs.filtersPools()
            ? parameter(request, "pool")
            : patternOf(request).startsWith("/live/pool/")
                ? parameter(request, "name")
                : idOf(request, "pool");
    return named == null || named.isEmpty() ? null : named;
  }

  /** The servlet would use up the body of an API call that claims to be a form, as curl's do. */
  private static @Nullable String parameter(HttpServletRequest request, String name) {
    if (!patternOf(request).startsWith("/api/")) {
      return request.getParameter(name);
    }
    List<String> values =
        UriComponentsBuilder.newInstance()
            .query(request.getQueryString())
            .build()
            .getQueryParams()
            .get(name);
    return values == null ? null : URLDecoder.decode(requireNonNullElse(values.get(0), ""), UTF_8);
  }

  /**
   * The value of the variable that follows this thing's plural in the route, as in /pools/{name}.
   */
  @SuppressWarnings("unchecked") // Spring documents the attribute's type.
  private static @Nullable String idOf(HttpServletRequest request, String thing) {
    Matcher variable = Pattern.compile("/" + thing + "s/\\{(\\w+)}").matcher(patternOf(request));
    return variable.find()
        ? ((Map<String, String>)
                request.getAttribute(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE))
            .get(variable.group(1))
        : null;
  }

  private static String patternOf(HttpServletRequest request) {
    return String.valueOf(request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE));
  }

  private AuditEntry begin(
      HttpServletRequest request, Actor actor, @Nullable Needs needs, @Nullable String pool) {
    String path = request.getRequestURI();
    boolean named = needs != null && !needs.action().isEmpty();
    String action =
        needs != null && named
            ? needs
                .action()
                .replace(
                    "{action}", UriUtils.decode(path.substring(path.lastIndexOf('/') + 1), UTF_8))
            : "request";
    AuditEntry entry =
        AuditEntry.begin(actor.name(), request.getRemoteAddr(), action)
            .in(Stream.ofNullable(pool).toList());
    if (needs != null && needs.value() == Role.VIEWER) {
      entry.markMinor();
    }
    if (!named) {
      return entry.on(request.getMethod() + " " + patternOf(request));
    }
    THINGS.forEach(
        thing ->
            Optional.ofNullable(idOf(request, thing)).ifPresent(id -> entry.on(thing + " " + id)));
    return entry;
  }

  /**
   * Comes first, and leaves the reply to the others. Only our own messages are known to quote no
   * secret.
   */
  @Override
  public @Nullable ModelAndView resolveException(
      HttpServletRequest request,
      HttpServletResponse response,
      @Nullable Object handler,
      Exception failure) {
    boolean ours = failure instanceof Refusal || failure instanceof InvalidConfig;
    AuditEntry.current()
        .ifPresent(
            entry ->
                entry.fail(
                    Event.Outcome.FAILED,
                    ours ? failure.getMessage() : failure.getClass().getSimpleName()));
    return null;
  }

  @Override
  public int getOrder() {
    return HIGHEST_PRECEDENCE;
  }

  @Override
  public void afterCompletion(
      HttpServletRequest request,
      HttpServletResponse response,
      Object handler,
      @Nullable Exception failure) {
    AuditEntry.current().ifPresent(entry -> entry.end(events));
  }
}
