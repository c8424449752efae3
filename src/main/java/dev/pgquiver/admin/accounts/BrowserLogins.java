package dev.pgquiver.admin.accounts;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.fleet.SharedState;
import dev.pgquiver.admin.store.LoginStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.store.StoreVersion;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.time.Instant;
import java.util.Collection;
import java.util.Comparator;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.web.context.HttpRequestResponseHolder;
import org.springframework.security.web.context.SecurityContextRepository;
import org.springframework.stereotype.Component;

/** Who is logged in to which browser, and when such a login ends. */
@Component
class BrowserLogins implements SecurityContextRepository {
  private static final int MAX_PER_ACTOR = 20;
  private static final int TURNS_PER_SWEEP = 30;

  private final SavedLogins saved;
  private final Accounts accounts;
  private final SharedState state;
  private final Store store;
  private final String singleSignOnStamp;
  private @Nullable StoreVersion sweptAt;
  private int turns;

  BrowserLogins(
      SavedLogins saved,
      Accounts accounts,
      SharedState state,
      Store store,
      SingleSignOn.Settings singleSignOn) {
    this.saved = saved;
    this.accounts = accounts;
    this.state = state;
    this.store = store;
    this.singleSignOnStamp = singleSignOn.stamp();
  }

  private static Actor actorOf(String json) {
    return Documents.readJson(json.getBytes(UTF_8), Actor.class);
  }

  private static Optional<Actor> actorOf(HttpServletRequest request) {
    return Optional.ofNullable(request.getSession(false))
        .map(session -> (String) session.getAttribute(BrowserSessions.ACTOR))
        .map(BrowserLogins::actorOf);
  }

  /** An account's login has its present role, and ends with the account or its password. */
  private Optional<Actor> standing(Actor began) {
    if (began.until() != null && began.until().isBefore(Instant.now())) {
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
    actorOf(holder.getRequest())
        .flatMap(this::standing)
        .ifPresent(actor -> context.setAuthentication(Logins.as(actor)));
    return context;
  }

  /** A context without an {@link Actor} logs the browser out. */
  @Override
  public void saveContext(
      SecurityContext context, HttpServletRequest request, HttpServletResponse response) {
    Authentication login = context.getAuthentication();
    if (login != null && login.getPrincipal() instanceof Actor actor) {
      makeRoomFor(actor);
      request.getSession().setAttribute(BrowserSessions.ACTOR, Documents.write(actor));
    } else if (containsContext(request)) {
      request.getSession().removeAttribute(BrowserSessions.ACTOR);
    }
  }

  @Override
  public boolean containsContext(HttpServletRequest request) {
    return actorOf(request).isPresent();
  }

  private void makeRoomFor(Actor actor) {
    saved.all().stream()
        .filter(
            each -> !each.actor().isEmpty() && actorOf(each.actor()).name().equals(actor.name()))
        .sorted(Comparator.comparing(LoginStore.Login::seenAt).reversed())
        .skip(MAX_PER_ACTOR - 1)
        .forEach(each -> saved.remove(each.hash()));
  }

  /** Or a declared password that is changed back would bring its logins back. */
  @Scheduled(fixedDelay = 2_000)
  void forgetEnded() {
    if (++turns % TURNS_PER_SWEEP != 0 && state.current().version().equals(sweptAt)) {
      return;
    }
    Collection<LoginStore.Login> logins = saved.all();
    try {
      // A login elsewhere may be that of an account which this appliance has yet to hear of.
      sweptAt = (store.isAvailable() ? state.refresh() : state.current()).version();
    } catch (Refusal | InvalidConfig storeFailed) {
      return;
    }
    logins.stream()
        .filter(
            each ->
                BrowserSessions.isIdle(each)
                    || (!each.actor().isEmpty() && standing(actorOf(each.actor())).isEmpty()))
        .forEach(each -> saved.remove(each.hash()));
  }
}
