package dev.pgquiver.admin;

import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.transport.tls.CertifiedKey;
import org.springframework.boot.ssl.DefaultSslBundleRegistry;
import org.springframework.boot.ssl.SslBundle;
import org.springframework.boot.ssl.pem.PemSslStore;
import org.springframework.boot.ssl.pem.PemSslStoreBundle;
import org.springframework.boot.web.server.ConfigurableWebServerFactory;
import org.springframework.boot.web.server.Ssl;
import org.springframework.boot.web.server.WebServerFactoryCustomizer;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/**
 * With {@code pgquiver.https}, the HTTP port uses the certificate of the Postgres ports, renewals
 * included.
 */
@Component
class DashboardTls implements WebServerFactoryCustomizer<ConfigurableWebServerFactory> {
  private static final String BUNDLE = "pgquiver";

  private final Engine engine;
  private final boolean enabled;
  private final DefaultSslBundleRegistry bundles = new DefaultSslBundleRegistry();
  private CertifiedKey inUse;

  DashboardTls(Engine engine, ApplianceProperties properties) {
    this.engine = engine;
    this.enabled = properties.https();
    this.inUse = engine.tls().certificate();
  }

  @Override
  public void customize(ConfigurableWebServerFactory factory) {
    if (!enabled) {
      return;
    }
    bundles.registerBundle(BUNDLE, bundle());
    factory.setSsl(Ssl.forBundle(BUNDLE));
    factory.setSslBundles(bundles);
  }

  @Scheduled(fixedDelay = 2_000)
  void follow() {
    if (enabled && engine.tls().certificate() != inUse) {
      inUse = engine.tls().certificate();
      bundles.updateBundle(BUNDLE, bundle());
    }
  }

  private SslBundle bundle() {
    return SslBundle.of(new PemSslStoreBundle(PemSslStore.of(inUse.chain(), inUse.key()), null));
  }
}
