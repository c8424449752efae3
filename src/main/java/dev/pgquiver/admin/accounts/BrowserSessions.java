package dev.pgquiver.admin.accounts;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.store.LoginStore;
import dev.pgquiver.core.auth.Crypto;
import jakarta.servlet.DispatcherType;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.core.serializer.support.DeserializingConverter;
import org.springframework.core.serializer.support.SerializationFailedException;
import org.springframework.core.serializer.support.SerializingConverter;
import org.springframework.session.MapSession;
import org.springframework.session.SessionRepository;
import org.springframework.session.web.http.CookieHttpSessionIdResolver;
import org.springframework.session.web.http.DefaultCookieSerializer;
import org.springframework.session.web.http.SessionRepositoryFilter;
import org.springframework.stereotype.Component;

/**
 * Spring Session's repository. A session is written only when it has changed, so a page's refreshes
 * write nothing.
 */
@Component
class BrowserSessions implements SessionRepository<MapSession> {
  /** The attribute that holds who is logged in, as JSON. */
  static final String ACTOR = "actor";

  private static final String COOKIE = "PGQUIVER_LOGIN";
  private static final Duration IDLE_LIMIT = Duration.ofHours(8);
  private static final Duration STRANGERS_IDLE_LIMIT = Duration.ofMinutes(30);
  private static final Duration SAVED_EVERY = Duration.ofMinutes(10);

  /** The attribute that holds the session as this request has found it. */
  private static final String FOUND = "found";

  private final SavedLogins saved;

  BrowserSessions(SavedLogins saved) {
    this.saved = saved;
  }

  @Bean
  FilterRegistrationBean<SessionRepositoryFilter<MapSession>> sessionFilter() {
    DefaultCookieSerializer cookie = new DefaultCookieSerializer();
    cookie.setCookieName(COOKIE);
    cookie.setUseBase64Encoding(false);
    CookieHttpSessionIdResolver ids = new CookieHttpSessionIdResolver();
    ids.setCookieSerializer(cookie);
    SessionRepositoryFilter<MapSession> filter = new SessionRepositoryFilter<>(this);
    filter.setHttpSessionIdResolver(ids);
    FilterRegistrationBean<SessionRepositoryFilter<MapSession>> registration =
        new FilterRegistrationBean<>(filter);
    registration.setOrder(SessionRepositoryFilter.DEFAULT_ORDER);
    registration.setDispatcherTypes(DispatcherType.REQUEST, DispatcherType.ERROR);
    return registration;
  }

  private static String hashOf(String id) {
    return HexFormat.of().formatHex(Crypto.sha256(id.getBytes(UTF_8)));
  }

  static boolean isIdle(LoginStore.Login login) {
    return login
        .seenAt()
        .plus(login.actor().isEmpty() ? STRANGERS_IDLE_LIMIT : IDLE_LIMIT)
        .isBefore(Instant.now());
  }

  @Override
  public MapSession createSession() {
    return new MapSession(() -> Crypto.token(32));
  }

  @Override
  public @Nullable MapSession findById(String id) {
    LoginStore.Login login = saved.find(hashOf(id));
    if (login == null || isIdle(login)) {
      return null;
    }
    MapSession session = createSession();
    session.setId(id);
    read(login.attributes()).forEach(session::setAttribute);
    session.setAttribute(ACTOR, login.actor().isEmpty() ? null : login.actor());
    session.setAttribute(FOUND, describe(session));
    return session;
  }

  @Override
  public void save(MapSession session) {
    LoginStore.Login found = session.getAttribute(FOUND);
    LoginStore.Login now = describe(session);
    session.setAttribute(FOUND, now);
    if (found == null || !found.hash().equals(now.hash())) {
      if (found != null) {
        saved.remove(found.hash());
      }
      saved.put(now);
      return;
    }
    // Another request may have changed or ended it meanwhile.
    LoginStore.Login latest = saved.find(now.hash());
    if (latest == null) {
      return;
    }
    String actor = now.actor().equals(found.actor()) ? latest.actor() : now.actor();
    String attributes =
        now.attributes().equals(found.attributes()) ? latest.attributes() : now.attributes();
    if (!actor.equals(latest.actor())
        || !attributes.equals(latest.attributes())
        || latest.seenAt().plus(SAVED_EVERY).isBefore(now.seenAt())) {
      saved.put(new LoginStore.Login(now.hash(), actor, now.seenAt(), attributes));
    }
  }

  @Override
  public void deleteById(String id) {
    saved.remove(hashOf(id));
  }

  private static LoginStore.Login describe(MapSession session) {
    TreeMap<String, Object> others = new TreeMap<>();
    session.getAttributeNames().forEach(name -> others.put(name, session.getAttribute(name)));
    others.keySet().removeAll(Set.of(ACTOR, FOUND));
    return new LoginStore.Login(
        hashOf(session.getId()),
        session.getAttributeOrDefault(ACTOR, ""),
        Instant.now(),
        others.isEmpty()
            ? ""
            : Base64.getEncoder().encodeToString(new SerializingConverter().convert(others)));
  }

  /** The store encrypts and signs them, so only an appliance can have written these bytes. */
  @SuppressWarnings("unchecked")
  private static Map<String, Object> read(String attributes) {
    try {
      return attributes.isEmpty()
          ? Map.of()
          : (Map<String, Object>)
              new DeserializingConverter(BrowserSessions.class.getClassLoader())
                  .convert(Base64.getDecoder().decode(attributes));
    } catch (SerializationFailedException ofAnotherRelease) {
      return Map.of();
    }
  }
}
