package dev.pgquiver.admin;

import dev.pgquiver.admin.store.ApplianceProperties;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.catalina.valves.RemoteIpValve;
import org.springframework.boot.tomcat.ConfigurableTomcatWebServerFactory;
import org.springframework.boot.web.server.WebServerFactoryCustomizer;
import org.springframework.stereotype.Component;

/**
 * Believes X-Forwarded-For and X-Forwarded-Proto from PGQUIVER_TRUSTED_PROXIES alone. On
 * Kubernetes, Spring would believe any private address, and a guesser could then dodge the throttle
 * on passwords.
 */
@Component
class TrustedProxies implements WebServerFactoryCustomizer<ConfigurableTomcatWebServerFactory> {
  private final List<String> ranges;

  TrustedProxies(ApplianceProperties properties) {
    ranges = properties.trustedProxies();
  }

  @Override
  public void customize(ConfigurableTomcatWebServerFactory factory) {
    if (ranges.isEmpty()) {
      return;
    }
    RemoteIpValve valve = new RemoteIpValve();
    // Without a slash, Tomcat would read a regular expression.
    valve.setInternalProxies(
        ranges.stream()
            .map(
                range ->
                    range.contains("/") ? range : range + (range.contains(":") ? "/128" : "/32"))
            .collect(Collectors.joining(",")));
    valve.setHostHeader("X-Forwarded-Host");
    valve.setPortHeader("X-Forwarded-Port");
    factory.addEngineValves(valve);
  }
}
