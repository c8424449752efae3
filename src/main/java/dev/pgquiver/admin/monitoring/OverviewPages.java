package dev.pgquiver.admin.monitoring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.accounts.SingleSignOn;
import dev.pgquiver.admin.rules.Rules;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.client.QuicSocketFactory;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.ExampleUser;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.tls.Pem;
import java.security.cert.CertificateEncodingException;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Map;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.util.UriUtils;

@Controller
public class OverviewPages {
  private final FleetPools fleet;
  private final Charts charts;
  private final Engine engine;
  private final SingleSignOn singleSignOn;
  private final Rules rules;

  OverviewPages(
      FleetPools fleet, Charts charts, Engine engine, SingleSignOn singleSignOn, Rules rules) {
    this.rules = rules;
    this.singleSignOn = singleSignOn;
    this.fleet = fleet;
    this.charts = charts;
    this.engine = engine;
  }

  @GetMapping("/login")
  String login(Model model) {
    model.addAttribute("singleSignOn", singleSignOn.isOn());
    return "login";
  }

  /** For the pages that do not refresh as a whole. */
  @GetMapping("/live/faults")
  String faults() {
    return "parts :: faults";
  }

  @GetMapping("/")
  String overview(
      @RequestParam(defaultValue = "1h") String window,
      @RequestParam(required = false) @Nullable String appliance,
      Model model) {
    List<PoolStatus> all = fleet.pools(appliance);
    Map<String, ToIntFunction<PoolStatus>> summed =
        Map.of(
            "clients",
            PoolStatus::totalClients,
            "waiting",
            PoolStatus::waiting,
            "busy",
            PoolStatus::busyServers,
            "capacity",
            PoolStatus::maxServers);
    summed.forEach((name, field) -> model.addAttribute(name, all.stream().mapToInt(field).sum()));
    model
        .addAttribute("pools", all)
        .addAttribute("rules", rules.all())
        .addAttribute("problems", Problem.grouped(fleet.problems("", appliance)));
    model
        .addAttribute("latest", charts.latest(appliance).orElse(null))
        .addAttribute("window", window.equals("24h") ? window : "1h");
    return "overview";
  }

  @GetMapping("/connect")
  String connect(@RequestParam(defaultValue = "") String pool, Model model) {
    Map<String, PoolConfig> pools = engine.config().pools();
    if (!pool.isEmpty() && engine.config().serving(pool) == null) {
      throw Refusal.noSuch("pool", pool);
    }
    List<String> names =
        Stream.concat(pools.keySet().stream(), Stream.of(pool))
            .filter(name -> !name.isEmpty())
            .distinct()
            .sorted(String.CASE_INSENSITIVE_ORDER)
            .toList();
    String chosen = pool.isEmpty() ? names.stream().findFirst().orElse(null) : pool;
    model
        .addAttribute("names", names)
        .addAttribute("chosen", chosen)
        .addAttribute("ownCa", engine.tls().isGenerated());
    if (chosen != null) {
      List<String> hostnames = engine.settings().tls().hostnames();
      String host =
          hostnames.stream()
              .filter(name -> !name.equals("localhost"))
              .findFirst()
              .orElse(hostnames.get(0));
      String user =
          UriUtils.encode(
              ExampleUser.of(requireNonNull(engine.config().serving(chosen))).orElse("USER"),
              UTF_8);
      String database =
          chosen.equals(Config.WILDCARD) ? "DATABASE" : UriUtils.encode(chosen, UTF_8);
      HostPort quic = new HostPort(host, engine.quicPort());
      model.addAttribute(
          "edge",
          "java -jar pgquiver-edge.jar --server "
              + quic
              + " --ca ca.crt --listen 127.0.0.1:5433"
              + (engine.tcpPort() == 6432 ? "" : " --fallback-port " + engine.tcpPort()));
      model.addAttribute(
          "viaEdge",
          "psql \"postgresql://" + user + "@127.0.0.1:5433/" + database + "\" -c \"SELECT 1\"");
      model.addAttribute(
          "viaTcp",
          "psql \"postgresql://"
              + user
              + "@"
              + new HostPort(host, engine.tcpPort())
              + "/"
              + database
              + "?sslmode=verify-full&sslrootcert=ca.crt\" -c \"SELECT 1\"");
      model.addAttribute(
          "jdbc",
          "jdbc:postgresql://"
              + quic
              + "/"
              + database
              + "?user="
              + user
              + "&socketFactory="
              + QuicSocketFactory.class.getName()
              + "&pgquiverCa=ca.crt"
              + (engine.tcpPort() == 6432 ? "" : "&pgquiverFallbackPort=" + engine.tcpPort()));
      model.addAttribute(
          "queries", fleet.find(chosen, null).map(FleetPools.Report::queries).orElse(0L));
    }
    return "connect";
  }

  @GetMapping("/ca.crt")
  ResponseEntity<String> certificate() throws CertificateEncodingException {
    List<X509Certificate> chain = engine.tls().certificate().chain();
    X509Certificate trusted =
        engine.tls().isGenerated()
            ? engine.tls().authority().certificate()
            : chain.get(chain.size() - 1);
    return ResponseEntity.ok()
        .contentType(MediaType.valueOf("application/x-pem-file"))
        .header("Content-Disposition", "attachment; filename=ca.crt")
        .body(Pem.text("CERTIFICATE", trusted.getEncoded()));
  }
}
