package dev.pgquiver.admin.security;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.service.Accounts;
import dev.pgquiver.config.Documents;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Map;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpMethod;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.http.SessionCreationPolicy;
import org.springframework.security.web.AuthenticationEntryPoint;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.LoginUrlAuthenticationEntryPoint;
import org.springframework.security.web.authentication.www.BasicAuthenticationFilter;
import org.springframework.security.web.savedrequest.HttpSessionRequestCache;

/**
 * Programs use the API with Basic or a token and get no session; browsers use the form and get CSRF
 * protection.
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
            "log in as admin with HTTP Basic, or send an API token as a bearer token");
      };

  @Bean
  @Order(1)
  SecurityFilterChain api(HttpSecurity http, Accounts accounts) {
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
                    .requestMatchers("/api/v1/backup", "/api/v1/tokens/**")
                    .hasAuthority(Logins.WRITE)
                    .requestMatchers(HttpMethod.GET, "/**")
                    .authenticated()
                    .anyRequest()
                    .hasAuthority(Logins.WRITE))
        .httpBasic(basic -> basic.authenticationEntryPoint(ASK_FOR_LOGIN))
        .addFilterBefore(Logins.bearerTokens(accounts), BasicAuthenticationFilter.class)
        .exceptionHandling(
            errors ->
                errors
                    .authenticationEntryPoint(ASK_FOR_LOGIN)
                    .accessDeniedHandler(
                        (request, response, denial) ->
                            problem(
                                response,
                                HttpStatus.FORBIDDEN,
                                "this needs admin or a read-write token, and must not come from"
                                    + " another site's page")))
        .sessionManagement(
            sessions -> sessions.sessionCreationPolicy(SessionCreationPolicy.STATELESS))
        .csrf(csrf -> csrf.disable())
        .build();
  }

  @Bean
  SecurityFilterChain dashboard(HttpSecurity http, Accounts accounts) {
    LoginUrlAuthenticationEntryPoint form = new LoginUrlAuthenticationEntryPoint("/login");
    HttpSessionRequestCache pages = new HttpSessionRequestCache();
    pages.setRequestMatcher(
        request ->
            request.getMethod().equals("GET")
                && !isBackground(request)
                && requireNonNullElse(request.getHeader("Accept"), "").contains("text/html"));

    return http.authorizeHttpRequests(
            routes ->
                routes
                    .dispatcherTypeMatchers(DispatcherType.ASYNC, DispatcherType.ERROR)
                    .permitAll()
                    .requestMatchers("/login", "/assets/**", "/webjars/**")
                    .permitAll()
                    .anyRequest()
                    .authenticated())
        .formLogin(login -> login.loginPage("/login"))
        .httpBasic(basic -> basic.authenticationEntryPoint(ASK_FOR_LOGIN))
        .addFilterBefore(Logins.expiry(accounts), BasicAuthenticationFilter.class)
        .requestCache(cache -> cache.requestCache(pages))
        .exceptionHandling(
            errors ->
                errors.authenticationEntryPoint(
                    (request, response, failure) -> {
                      // A page's own requests must not get the form in place of what they asked
                      // for.
                      if (isBackground(request)) {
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

  private static boolean isBackground(HttpServletRequest request) {
    return request.getHeader("HX-Request") != null || request.getRequestURI().startsWith("/live/");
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
