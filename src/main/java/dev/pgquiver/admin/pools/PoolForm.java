package dev.pgquiver.admin.pools;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.configuration.Configuration;
import dev.pgquiver.admin.store.Revision;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.engine.TrialResult;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.DatabaseUrl;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import jakarta.servlet.http.HttpServletResponse;
import java.security.Principal;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/**
 * What the pool form calls. It stays on its page meanwhile, so typed passwords are never sent back.
 */
@RestController
@RequestMapping("/live/pool")
class PoolForm {
  /** Mistakes are an expected outcome of a form, so they come with status 200. */
  record Outcome(
      List<InvalidConfig.Problem> errors,
      List<TrialResult> trials,
      @Nullable Page<Revision.Change> changes) {
    Outcome(List<InvalidConfig.Problem> errors, List<TrialResult> trials) {
      this(errors, trials, null);
    }
  }

  record Pasted(@Nullable String url) {}

  record Parts(
      String database,
      String user,
      List<Integer> passwordAt,
      List<BackendConfig> backends,
      Map<String, Object> settings,
      List<String> ignored) {}

  private final Configuration configuration;

  PoolForm(Configuration configuration) {
    this.configuration = configuration;
  }

  /** Splits a URL. The form has the password already, and is told only where it stands. */
  @PostMapping("/url")
  @Needs(value = Role.ADMIN, action = "pool.url")
  Parts url(@RequestBody Pasted pasted) {
    AuditEntry.current().ifPresent(AuditEntry::markMinor);
    DatabaseUrl url = DatabaseUrl.parse("url", requireNonNullElse(pasted.url, ""));
    return new Parts(
        url.database(),
        url.user().name(),
        url.passwordAt(),
        url.backends(),
        url.settings(),
        // A page must not make the appliance read a file.
        Stream.concat(
                url.ignored().stream(),
                Stream.ofNullable(url.rootCertFile())
                    .map(file -> "sslrootcert (paste that file's text under the backend)"))
            .toList());
  }

  @PostMapping("/test")
  @Needs(value = Role.ADMIN, action = "pool.test")
  Outcome test(@RequestParam String name, @RequestBody PoolConfig pool) {

    return new Outcome(List.of(), configuration.test(name, pool));
  }

  @PostMapping("/preview")
  @Needs(value = Role.ADMIN, action = "pool.put.dry_run")
  Outcome preview(
      @RequestParam String name, @RequestParam String etag, @RequestBody PoolConfig pool) {

    return new Outcome(
        List.of(),
        List.of(),
        configuration.tryPool(name, pool, etag.isEmpty() ? null : etag, etag.isEmpty()));
  }

  @PostMapping("/save")
  @Needs(value = Role.ADMIN, action = "pool.put")
  Outcome save(
      @RequestParam String name,
      @RequestParam String etag,
      @RequestBody PoolConfig pool,
      Principal author) {

    if (etag.isEmpty()) {
      // The API lets such a name through, since pools may have it already.
      if (!name.equals(name.strip())) {
        throw new InvalidConfig("name", "begins or ends with a space");
      }
      configuration.createPool(name, pool, author.getName());
    } else {
      configuration.putPool(name, pool, new Configuration.Intent(author.getName(), etag));
    }
    return new Outcome(List.of(), List.of());
  }

  @ExceptionHandler({InvalidConfig.class, Refusal.class})
  Outcome mistaken(RuntimeException mistake, HttpServletResponse response) {
    if (mistake instanceof Refusal refusal && refusal.kind() == Refusal.Kind.FORBIDDEN) {
      response.setStatus(HttpStatus.FORBIDDEN.value());
    }
    return new Outcome(
        mistake instanceof InvalidConfig invalid
            ? invalid.problems()
            : List.of(new InvalidConfig.Problem("", String.valueOf(mistake.getMessage()))),
        List.of());
  }
}
