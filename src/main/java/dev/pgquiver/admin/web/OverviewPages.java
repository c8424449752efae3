package dev.pgquiver.admin.web;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.metrics.History;
import dev.pgquiver.admin.service.Diagnosis;
import dev.pgquiver.admin.service.PoolStatus;
import dev.pgquiver.admin.service.PoolStatuses;
import dev.pgquiver.client.QuicSocketFactory;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.UserConfig;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Pem;
import java.security.cert.CertificateEncodingException;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Map;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.util.UriUtils;

@Controller
class OverviewPages {
  private final PoolStatuses statuses;
  private final Diagnosis diagnosis;
  private final History history;
  private final Engine engine;

  OverviewPages(PoolStatuses statuses, Diagnosis diagnosis, History history, Engine engine) {
    this.statuses = statuses;
    this.diagnosis = diagnosis;
    this.history = history;
    this.engine = engine;
  }

  @GetMapping("/login")
  String login() {
    return "login";
  }

  @GetMapping("/")
  String overview(Model model) {
    List<PoolStatus> pools = statuses.pools();
    List<History.Sample> samples = history.lastHour();
    model.addAttribute("pools", pools).addAttribute("problems", diagnosis.problems(pools));
    model.addAttribute("latest", samples.isEmpty() ? null : samples.get(samples.size() - 1));
    return "overview";
  }

  @GetMapping("/connect")
  String connect(@RequestParam(defaultValue = "") String pool, Model model) {
    Map<String, PoolConfig> pools = engine.config().pools();
    String chosen =
        pools.containsKey(pool) ? pool : pools.keySet().stream().findFirst().orElse(null);
    model
        .addAttribute("names", pools.keySet())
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
              requireNonNull(pools.get(chosen)).users().stream()
                  .filter(UserConfig::mayLogIn)
                  .map(UserConfig::name)
                  .findFirst()
                  .orElse("USER"),
              UTF_8);
      String database =
          chosen.equals(Config.WILDCARD) ? "DATABASE" : UriUtils.encode(chosen, UTF_8);
      HostPort quic = new HostPort(host, engine.quicPort());
      model.addAttribute(
          "edge",
          "java -jar pgquiver.jar edge --server "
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
              + "&pgquiverCa=ca.crt");
      model.addAttribute("queries", engine.pool(chosen).traffic().queries().count());
    }
    return "connect";
  }

  @GetMapping("/ca.crt")
  ResponseEntity<String> certificate() throws CertificateEncodingException {
    List<X509Certificate> chain = engine.tls().identity().chain();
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
