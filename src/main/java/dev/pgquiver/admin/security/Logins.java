package dev.pgquiver.admin.security;

import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.admin.service.Accounts;
import dev.pgquiver.auth.LoginThrottle;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpSession;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.springframework.security.authentication.AuthenticationProvider;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.web.authentication.WebAuthenticationDetails;
import org.springframework.stereotype.Component;

/** Checks the admin's password, behind a brake, and API tokens. */
@Component
class Logins implements AuthenticationProvider {
  static final String WRITE = "write";
  private static final String PASSWORD_VERSION = Logins.class.getName();

  private final Accounts accounts;
  private final LoginThrottle brake = new LoginThrottle();

  /** The addresses that are waiting out the brake. Each may hold two threads. */
  private final Map<String, Integer> braking = new ConcurrentHashMap<>();

  Logins(Accounts accounts) {
    this.accounts = accounts;
  }

  @Override
  public Authentication authenticate(Authentication attempt) {
    String address =
        attempt.getDetails() instanceof WebAuthenticationDetails web ? web.getRemoteAddress() : "";
    boolean right =
        accounts.isAdminPassword(String.valueOf(attempt.getCredentials()))
            && attempt.getName().equals("admin");
    long delay = brake.delay(address, right);
    if (delay > 0) {
      if (braking.merge(address, 1, Integer::sum) <= 2) {
        LockSupport.parkNanos(MILLISECONDS.toNanos(delay));
      } else {
        right = false;
      }
      braking.compute(address, (key, count) -> count == null || count == 1 ? null : count - 1);
    }
    if (!right) {
      throw new BadCredentialsException("wrong user or password");
    }
    return loggedIn("admin", true);
  }

  @Override
  public boolean supports(Class<?> type) {
    return UsernamePasswordAuthenticationToken.class.isAssignableFrom(type);
  }

  private static Authentication loggedIn(String name, boolean writes) {
    return UsernamePasswordAuthenticationToken.authenticated(
        name, null, AuthorityUtils.createAuthorityList(writes ? WRITE : "read"));
  }

  static jakarta.servlet.Filter bearerTokens(Accounts accounts) {
    return (request, response, chain) -> {
      String header =
          requireNonNullElse(((HttpServletRequest) request).getHeader("Authorization"), "");
      if (header.regionMatches(true, 0, "Bearer ", 0, 7)) {
        accounts
            .token(header.substring(7).strip())
            .ifPresent(
                token ->
                    SecurityContextHolder.getContext()
                        .setAuthentication(loggedIn("token " + token.name(), !token.readOnly())));
      }
      chain.doFilter(request, response);
    };
  }

  /** Ends a browser's session once the password that it began with has changed. */
  static jakarta.servlet.Filter expiry(Accounts accounts) {
    return (request, response, chain) -> {
      HttpSession session = ((HttpServletRequest) request).getSession(false);
      if (session != null && SecurityContextHolder.getContext().getAuthentication() != null) {
        Object version = session.getAttribute(PASSWORD_VERSION);
        if (version == null) {
          session.setAttribute(PASSWORD_VERSION, accounts.passwordVersion());
        } else if (version != accounts.passwordVersion()) {
          session.invalidate();
          SecurityContextHolder.clearContext();
        }
      }
      chain.doFilter(request, response);
    };
  }
}
