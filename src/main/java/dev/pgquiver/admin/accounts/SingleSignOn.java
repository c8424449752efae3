package dev.pgquiver.admin.accounts;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.transport.SetupException;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.security.config.ObjectPostProcessor;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.AuthenticationException;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.oauth2.client.OAuth2AuthorizedClient;
import org.springframework.security.oauth2.client.registration.ClientRegistration;
import org.springframework.security.oauth2.client.registration.ClientRegistrationRepository;
import org.springframework.security.oauth2.client.registration.ClientRegistrations;
import org.springframework.security.oauth2.client.web.OAuth2AuthorizationRequestRedirectFilter;
import org.springframework.security.oauth2.client.web.OAuth2AuthorizedClientRepository;
import org.springframework.security.oauth2.core.ClientAuthenticationMethod;
import org.springframework.security.oauth2.core.OAuth2AuthenticationException;
import org.springframework.security.oauth2.core.oidc.user.OidcUser;
import org.springframework.security.web.authentication.AuthenticationSuccessHandler;
import org.springframework.stereotype.Component;

/** Sign-in to the dashboard by OpenID Connect, with a claim mapped to the role. */
@Component
public class SingleSignOn implements ClientRegistrationRepository {
  private static final String REGISTRATION = "oidc";

  /** The provider is not asked again, so one who has lost a role there keeps it for so long. */
  private static final Duration LOGIN_LIFETIME = Duration.ofHours(8);

  /**
   * docs/security.md explains each.
   *
   * @param admins the values of the role claim that give that role; likewise the next two
   */
  @ConfigurationProperties("pgquiver.oidc")
  public record Settings(
      @DefaultValue("") String issuer,
      @DefaultValue("") String clientId,
      @DefaultValue("") String clientSecret,
      @DefaultValue({"openid", "profile", "email"}) List<String> scopes,
      @DefaultValue("{baseUrl}/login/oauth2/code/oidc") String redirectUri,
      @DefaultValue("groups") String roleClaim,
      @DefaultValue List<String> admins,
      @DefaultValue List<String> operators,
      @DefaultValue List<String> viewers) {
    /** Differs when the same person might get another role. */
    String stamp() {
      return HexFormat.of()
          .formatHex(
              Crypto.sha256(
                  List.of(issuer, clientId, roleClaim, admins, operators, viewers)
                      .toString()
                      .getBytes(UTF_8)));
    }

    @Override
    public String toString() {
      return issuer;
    }
  }

  private final Settings settings;
  private final Logins logins;
  private final BrowserLogins browsers;
  private volatile @Nullable ClientRegistration registration;

  SingleSignOn(Settings settings, Logins logins, BrowserLogins browsers) {
    this.browsers = browsers;
    this.settings = settings;
    this.logins = logins;
    boolean mapsNobody =
        Stream.of(settings.admins, settings.operators, settings.viewers).allMatch(List::isEmpty);
    if (isOn() && (settings.clientId.isEmpty() || mapsNobody)) {
      throw new SetupException(
          "PGQUIVER_OIDC_ISSUER also needs PGQUIVER_OIDC_CLIENT_ID, and PGQUIVER_OIDC_ADMINS,"
              + " _OPERATORS or _VIEWERS");
    }
  }

  public boolean isOn() {
    return !settings.issuer.isEmpty();
  }

  /** The provider is first asked at a sign-in, so that the appliance starts without it. */
  @Override
  public @Nullable ClientRegistration findByRegistrationId(String id) {
    if (registration == null && isOn() && id.equals(REGISTRATION)) {
      Set<String> scopes = new LinkedHashSet<>(List.of("openid"));
      scopes.addAll(settings.scopes);
      ClientRegistration.Builder found =
          ClientRegistrations.fromOidcIssuerLocation(settings.issuer)
              .registrationId(REGISTRATION)
              .clientId(settings.clientId)
              .scope(scopes)
              .redirectUri(settings.redirectUri);
      registration =
          (settings.clientSecret.isEmpty()
                  ? found.clientAuthenticationMethod(ClientAuthenticationMethod.NONE)
                  : found.clientSecret(settings.clientSecret))
              .build();
    }
    return id.equals(REGISTRATION) ? registration : null;
  }

  /** {@code loggedIn} takes over once a sign-in has a role. */
  void addTo(HttpSecurity http, AuthenticationSuccessHandler loggedIn) {
    if (!isOn()) {
      return;
    }
    ObjectPostProcessor<OAuth2AuthorizationRequestRedirectFilter> explainsFailures =
        new ObjectPostProcessor<>() {
          @Override
          public <O extends OAuth2AuthorizationRequestRedirectFilter> O postProcess(O filter) {
            filter.setAuthenticationFailureHandler(SingleSignOn.this::failed);
            return filter;
          }
        };
    http.oauth2Login(
        login ->
            login
                .loginPage("/login")
                .clientRegistrationRepository(this)
                .authorizedClientRepository(new Forgetful())
                .withObjectPostProcessor(explainsFailures)
                .failureHandler(this::failed)
                .successHandler(
                    (request, response, signIn) ->
                        admit(
                            request,
                            response,
                            (OidcUser) requireNonNull(signIn.getPrincipal()),
                            loggedIn)));
  }

  private void admit(
      HttpServletRequest request,
      HttpServletResponse response,
      OidcUser user,
      AuthenticationSuccessHandler loggedIn)
      throws IOException, ServletException {
    // With a space, which no account's name has.
    String name = "oidc " + Claims.nameOf(user);
    Role role = Claims.roleOf(user, settings);
    if (role == null) {
      logins.note(
          name,
          request.getRemoteAddr(),
          Event.Outcome.REFUSED,
          "the claim " + settings.roleClaim + " gives no role");
      request.getSession().invalidate();
      SecurityContextHolder.clearContext();
      response.sendRedirect("/login?noRole");
      return;
    }
    Actor actor =
        new Actor(
            name.substring(0, Math.min(200, name.length())),
            role,
            List.of(),
            settings.stamp(),
            Instant.now().plus(LOGIN_LIFETIME));
    browsers.saveContext(Logins.become(actor), request, response);
    loggedIn.onAuthenticationSuccess(request, response, Logins.as(actor));
  }

  private void failed(
      HttpServletRequest request, HttpServletResponse response, AuthenticationException failure)
      throws IOException {
    String why =
        failure instanceof OAuth2AuthenticationException refusal
            ? refusal.getMessage()
            : NestedExceptionUtils.getMostSpecificCause(failure).getMessage();
    logins.note(
        Logins.STRANGER, request.getRemoteAddr(), Event.Outcome.FAILED, "OpenID Connect: " + why);
    response.sendRedirect("/login?providerFailed");
  }

  /** The provider's tokens are of no use after the sign-in. */
  private static final class Forgetful implements OAuth2AuthorizedClientRepository {
    @Override
    public <T extends OAuth2AuthorizedClient> @Nullable T loadAuthorizedClient(
        String id, Authentication login, HttpServletRequest request) {
      return null;
    }

    @Override
    public void saveAuthorizedClient(
        OAuth2AuthorizedClient client,
        Authentication login,
        HttpServletRequest request,
        HttpServletResponse response) {}

    @Override
    public void removeAuthorizedClient(
        String id,
        Authentication login,
        HttpServletRequest request,
        HttpServletResponse response) {}
  }
}
