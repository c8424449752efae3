package dev.pgquiver.admin.accounts;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.store.LoginStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.appliance.engine.Refusal;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Documents;
import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.http.ResponseCookie;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.web.context.HttpRequestResponseHolder;
import org.springframework.security.web.context.SecurityContextRepository;
import org.springframework.stereotype.Component;
import org.springframework.web.util.WebUtils;

/**
 * Who is logged in to which browser. It is read from memory, so that a page's refreshes write
 * nothing and a failed store logs nobody out, and copied to H2 for the next start. The servlet
 * session is not stored, since an import's preview in it holds passwords.
 */
@Component
class BrowserLogins implements SecurityContextRepository {
  private static final String COOKIE = "PGQUIVER_LOGIN";
  private static final Duration IDLE_LIMIT = Duration.ofHours(8);
  private static final Duration SAVED_EVERY = Duration.ofMinutes(10);
  private static final int MAX_PER_ACTOR = 20;

  private record Login(Actor actor, Instant seenAt) {}

  private final LoginStore table;
  private final Accounts accounts;
  private final String singleSignOnStamp;

  /** By the hash of each cookie, so that a backup holds none that works. */
  private final Map<String, Login> logins = new ConcurrentHashMap<>();

  BrowserLogins(Store store, Accounts accounts, SingleSignOn.Settings singleSignOn) {
    this.singleSignOnStamp = singleSignOn.stamp();
    this.table = new LoginStore(store);
    this.accounts = accounts;
    table
        .all()
        .forEach(
            row ->
                logins.put(
                    row.hash(),
                    new Login(
                        Documents.readJson(row.actor().getBytes(UTF_8), Actor.class),
                        row.seenAt())));
  }

  private static String hashOf(String cookie) {
    return HexFormat.of().formatHex(Crypto.sha256(cookie.getBytes(UTF_8)));
  }

  private static String hashOf(HttpServletRequest request) {
    Cookie cookie = WebUtils.getCookie(request, COOKIE);
    return cookie == null ? "" : hashOf(cookie.getValue());
  }

  /** An account's login has its present role, and ends with the account or its password. */
  private Optional<Actor> standing(Login login) {
    Actor began = login.actor;
    Instant now = Instant.now();
    if (login.seenAt.plus(IDLE_LIMIT).isBefore(now)
        || (began.until() != null && began.until().isBefore(now))) {
      return Optional.empty();
    }
    return began.isAccount()
        ? accounts.actor(began.name()).filter(account -> account.stamp().equals(began.stamp()))
        : Optional.of(began).filter(other -> other.stamp().equals(singleSignOnStamp));
  }

  @Override
  @SuppressWarnings("deprecation") // The interface has no other abstract method for this.
  public SecurityContext loadContext(HttpRequestResponseHolder holder) {
    SecurityContext context = SecurityContextHolder.createEmptyContext();
    String hash = hashOf(holder.getRequest());
    Login login = logins.get(hash);
    if (login != null) {
      standing(login)
          .ifPresent(
              actor -> {
                context.setAuthentication(Logins.as(actor));
                if (login.seenAt.plus(SAVED_EVERY).isBefore(Instant.now())) {
                  renew(hash, login);
                }
              });
    }
    return context;
  }

  private synchronized void renew(String hash, Login login) {
    if (logins.get(hash) == login) {
      keep(hash, login.actor);
    }
  }

  /** A context without an {@link Actor} logs the browser out. */
  @Override
  public synchronized void saveContext(
      SecurityContext context, HttpServletRequest request, HttpServletResponse response) {
    forget(hashOf(request));
    Authentication login = context.getAuthentication();
    if (login != null && login.getPrincipal() instanceof Actor actor) {
      makeRoomFor(actor);
      String cookie = Crypto.token(32);
      keep(hashOf(cookie), actor);
      response.addHeader(
          "Set-Cookie",
          ResponseCookie.from(COOKIE, cookie)
              .path("/")
              .httpOnly(true)
              .secure(request.isSecure())
              .sameSite("Lax")
              .build()
              .toString());
    }
  }

  @Override
  public boolean containsContext(HttpServletRequest request) {
    return logins.containsKey(hashOf(request));
  }

  private void makeRoomFor(Actor actor) {
    logins.entrySet().stream()
        .filter(each -> each.getValue().actor.name().equals(actor.name()))
        .sorted(
            Comparator.comparing((Map.Entry<String, Login> each) -> each.getValue().seenAt)
                .reversed())
        .skip(MAX_PER_ACTOR - 1)
        .forEach(each -> forget(each.getKey()));
  }

  /** Or a declared password that is changed back would bring its logins back. */
  @Scheduled(fixedDelay = 2_000)
  synchronized void forgetEnded() {
    logins.forEach(
        (hash, login) -> {
          if (standing(login).isEmpty()) {
            forget(hash);
          }
        });
  }

  private void keep(String hash, Actor actor) {
    Login login = new Login(actor, Instant.now());
    logins.put(hash, login);
    tryStore(() -> table.put(new LoginStore.Row(hash, Documents.write(actor), login.seenAt)));
  }

  private void forget(String hash) {
    if (logins.remove(hash) != null) {
      tryStore(() -> table.remove(hash));
    }
  }

  private static void tryStore(Runnable writing) {
    try {
      writing.run();
    } catch (Refusal storeFailed) {
      // What is in memory holds until the next start.
    }
  }
}
