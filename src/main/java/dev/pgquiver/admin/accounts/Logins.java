package dev.pgquiver.admin.accounts;

import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.store.ApiToken;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.auth.LoginThrottle;
import jakarta.servlet.http.HttpServletRequest;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.springframework.security.authentication.AuthenticationProvider;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.web.authentication.WebAuthenticationDetails;
import org.springframework.stereotype.Component;

/** Checks accounts' passwords, behind a throttle, and API tokens. */
@Component
class Logins implements AuthenticationProvider {
  /** The authority of any {@link Actor}. */
  static final String KNOWN = "known";

  /** That of one who is not limited to some pools. */
  static final String UNLIMITED = "unlimited";

  /** A name that is nobody's may be a password that was typed in the wrong field. */
  static final String STRANGER = "(unknown)";

  private final Accounts accounts;
  private final ApiTokens tokens;
  private final EventLog events;
  private final LoginThrottle throttle = new LoginThrottle();

  /** The addresses that are waiting out the throttle. Each may hold two threads. */
  private final Map<String, Integer> braking = new ConcurrentHashMap<>();

  Logins(Accounts accounts, ApiTokens tokens, EventLog events) {
    this.accounts = accounts;
    this.tokens = tokens;
    this.events = events;
  }

  static Optional<Actor> actor() {
    Authentication login = SecurityContextHolder.getContext().getAuthentication();
    return login != null && login.getPrincipal() instanceof Actor actor
        ? Optional.of(actor)
        : Optional.empty();
  }

  @Override
  public Authentication authenticate(Authentication attempt) {
    String address =
        attempt.getDetails() instanceof WebAuthenticationDetails web ? web.getRemoteAddress() : "";
    String name = accounts.find(attempt.getName()).isPresent() ? attempt.getName() : STRANGER;
    Optional<Actor> actor =
        accounts.logIn(attempt.getName(), String.valueOf(attempt.getCredentials()));
    // By name too, or one's own account would clear the count of guesses at another's.
    long delay = throttle.delay(address + " " + name, actor.isPresent());
    if (delay > 0) {
      if (braking.merge(address, 1, Integer::sum) <= 2) {
        LockSupport.parkNanos(MILLISECONDS.toNanos(delay));
      } else {
        actor = Optional.empty();
      }
      braking.compute(address, (key, count) -> count == null || count == 1 ? null : count - 1);
    }
    if (actor.isEmpty()) {
      note(name, address, Event.Outcome.REFUSED, "wrong user or password");
      throw new BadCredentialsException("wrong user or password");
    }
    return as(actor.get());
  }

  void note(String name, String address, Event.Outcome outcome, @Nullable String detail) {
    events.note(
        new Event(name, address, "login", null, "the dashboard and the API", outcome, detail));
  }

  /** For what is turned down before it reaches a route. */
  void noteDenied(HttpServletRequest request, String why) {
    events.note(
        new Event(
            actor().map(Actor::name).orElse(STRANGER),
            request.getRemoteAddr(),
            "request",
            null,
            request.getMethod() + " " + request.getRequestURI(),
            Event.Outcome.REFUSED,
            why));
  }

  @Override
  public boolean supports(Class<?> type) {
    return UsernamePasswordAuthenticationToken.class.isAssignableFrom(type);
  }

  static Authentication as(Actor actor) {
    return UsernamePasswordAuthenticationToken.authenticated(
        actor,
        null,
        AuthorityUtils.createAuthorityList(
            actor.pools().isEmpty() ? List.of(KNOWN, UNLIMITED) : List.of(KNOWN)));
  }

  static SecurityContext become(Actor actor) {
    SecurityContext context = SecurityContextHolder.createEmptyContext();
    context.setAuthentication(as(actor));
    SecurityContextHolder.setContext(context);
    return context;
  }

  jakarta.servlet.Filter bearerTokens() {
    return (request, response, chain) -> {
      String header =
          requireNonNullElse(((HttpServletRequest) request).getHeader("Authorization"), "");
      if (header.regionMatches(true, 0, "Bearer ", 0, 7)) {
        ApiToken token = tokens.use(header.substring(7).strip()).orElse(null);
        if (token == null) {
          note(STRANGER, request.getRemoteAddr(), Event.Outcome.REFUSED, "unknown token");
        } else if (token.hasExpired()) {
          note(
              "token " + token.name(),
              request.getRemoteAddr(),
              Event.Outcome.REFUSED,
              "it expired at " + token.expiresAt());
        } else {
          become(
              new Actor(
                  "token " + token.name(), token.role(), token.pools(), "", token.expiresAt()));
        }
      }
      chain.doFilter(request, response);
    };
  }
}
