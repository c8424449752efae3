package dev.pgquiver.admin.accounts;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.web.PageRequests;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.config.Documents;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Map;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.http.SessionCreationPolicy;
import org.springframework.security.web.AuthenticationEntryPoint;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.AuthenticationSuccessHandler;
import org.springframework.security.web.authentication.LoginUrlAuthenticationEntryPoint;
import org.springframework.security.web.authentication.SavedRequestAwareAuthenticationSuccessHandler;
import org.springframework.security.web.authentication.www.BasicAuthenticationFilter;
import org.springframework.security.web.csrf.CookieCsrfTokenRepository;
import org.springframework.security.web.savedrequest.HttpSessionRequestCache;

/**
 * Programs use the API with Basic or a token and get no session; browsers use the form and get CSRF
 * protection. This finds out who is asking, and {@link RouteGuard} whether they may.
 */
@Configuration(proxyBeanMethods = false)
class HttpAccess {
  private static final String POLICY =
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src"
          + " 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
  private static final AuthenticationEntryPoint ASK_FOR_LOGIN =
      (request, response, failure) -> {
        response.setHeader("WWW-Authenticate", "Basic realm=\"pgquiver\", Bearer");
        problem(
            response,
            HttpStatus.UNAUTHORIZED,
            "log in to an account with HTTP Basic, or send an API token that has not expired as a"
                + " bearer token");
      };

  @Bean
  @Order(1)
  SecurityFilterChain api(HttpSecurity http, Logins logins) {
    return http.securityMatcher("/api/**", "/actuator/**")
        .authorizeHttpRequests(
            routes ->
                routes
                    .requestMatchers("/actuator/health/liveness", "/actuator/health/readiness")
                    .permitAll()
                    // A browser that remembers Basic credentials would send them for any site's
                    // form.
                    .requestMatchers(HttpAccess::comesFromAnotherSite)
                    .denyAll()
                    .requestMatchers("/actuator/**")
                    .hasAuthority(Logins.UNLIMITED)
                    .anyRequest()
                    .hasAuthority(Logins.KNOWN))
        .httpBasic(basic -> basic.authenticationEntryPoint(ASK_FOR_LOGIN))
        .addFilterBefore(logins.bearerTokens(), BasicAuthenticationFilter.class)
        .exceptionHandling(
            errors ->
                errors
                    .authenticationEntryPoint(ASK_FOR_LOGIN)
                    .accessDeniedHandler(
                        (request, response, denial) -> {
                          String why =
                              comesFromAnotherSite(request)
                                  ? "this must not come from another site's page"
                                  : "Actuator tells of all pools; use a token that is not limited"
                                      + " to some";
                          logins.noteDenied(request, why);
                          problem(response, HttpStatus.FORBIDDEN, why);
                        }))
        .sessionManagement(
            sessions -> sessions.sessionCreationPolicy(SessionCreationPolicy.STATELESS))
        .csrf(csrf -> csrf.disable())
        .build();
  }

  @Bean
  SecurityFilterChain dashboard(
      HttpSecurity http, Logins logins, BrowserLogins browsers, SingleSignOn singleSignOn) {
    LoginUrlAuthenticationEntryPoint form = new LoginUrlAuthenticationEntryPoint("/login");
    HttpSessionRequestCache pages = new HttpSessionRequestCache();
    pages.setRequestMatcher(
        request ->
            request.getMethod().equals("GET")
                && !PageRequests.isBackground(request)
                && requireNonNullElse(request.getHeader("Accept"), "").contains("text/html"));
    AuthenticationSuccessHandler loggedIn =
        (request, response, login) -> {
          logins.note(login.getName(), request.getRemoteAddr(), Event.Outcome.OK, null);
          new SavedRequestAwareAuthenticationSuccessHandler()
              .onAuthenticationSuccess(request, response, login);
        };
    CookieCsrfTokenRepository csrfCookie = new CookieCsrfTokenRepository();
    csrfCookie.setCookieName("PGQUIVER_CSRF");
    csrfCookie.setHeaderName("X-CSRF-TOKEN");
    singleSignOn.addTo(http, loggedIn);

    return http.authorizeHttpRequests(
            routes ->
                routes
                    .dispatcherTypeMatchers(DispatcherType.ERROR)
                    .permitAll()
                    // A neighbouring host could set the CSRF cookie.
                    .requestMatchers(
                        request ->
                            requireNonNullElse(request.getHeader("Sec-Fetch-Site"), "")
                                    .endsWith("-site")
                                && comesFromAnotherSite(request))
                    .denyAll()
                    .requestMatchers("/login", "/assets/**", "/webjars/**")
                    .permitAll()
                    .anyRequest()
                    .hasAuthority(Logins.KNOWN))
        .formLogin(login -> login.loginPage("/login").successHandler(loggedIn))
        .httpBasic(basic -> basic.authenticationEntryPoint(ASK_FOR_LOGIN))
        .securityContext(context -> context.securityContextRepository(browsers))
        // In a cookie, so that a form outlasts a restart too.
        .csrf(csrf -> csrf.csrfTokenRepository(csrfCookie))
        .requestCache(cache -> cache.requestCache(pages))
        .exceptionHandling(
            errors ->
                errors
                    .accessDeniedHandler(
                        (request, response, denial) -> {
                          logins.noteDenied(request, "the page was too old, or another site's");
                          if (request.getRequestURI().equals("/login")) {
                            response.sendRedirect("/login?old");
                          } else {
                            response.sendError(HttpStatus.FORBIDDEN.value());
                          }
                        })
                    .authenticationEntryPoint(
                        (request, response, failure) -> {
                          // A page's own requests must not get the form in place of what they asked
                          // for.
                          if (PageRequests.isBackground(request)) {
                            response.setStatus(HttpStatus.UNAUTHORIZED.value());
                          } else {
                            form.commence(request, response, failure);
                          }
                        }))
        .headers(
            headers ->
                headers.addHeaderWriter(
                    (request, response) ->
                        response.setHeader(
                            "Content-Security-Policy",
                            request.getRequestURI().startsWith("/swagger-ui")
                                ? POLICY.replace(
                                    "style-src 'self'", "style-src 'self' 'unsafe-inline'")
                                : POLICY)))
        .build();
  }

  private static boolean comesFromAnotherSite(HttpServletRequest request) {
    String origin = request.getHeader("Origin");
    String site = request.getHeader("Sec-Fetch-Site");
    return !request.getMethod().equals("GET")
        && (site != null
            ? site.endsWith("-site")
            : origin != null && !origin.endsWith("//" + request.getHeader("Host")));
  }

  private static void problem(HttpServletResponse response, HttpStatus status, String detail)
      throws IOException {
    response.setStatus(status.value());
    response.setContentType(MediaType.APPLICATION_PROBLEM_JSON_VALUE);
    response
        .getWriter()
        .write(
            Documents.write(
                Map.of(
                    "title",
                    status.getReasonPhrase(),
                    "status",
                    status.value(),
                    "detail",
                    detail)));
  }
}
