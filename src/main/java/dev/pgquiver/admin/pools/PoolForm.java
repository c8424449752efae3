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
import jakarta.servlet.http.HttpServletRequest;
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
import tools.jackson.databind.node.ObjectNode;

/**
 * What the pool form calls. It stays on its page meanwhile, so typed passwords are never sent back.
 */
@RestController
@RequestMapping("/live/pool")
class PoolForm {
  /**
   * Mistakes are an expected outcome of a form, so they come with status 200.
   *
   * @param stored given if someone else has changed the pool, so that the form can catch up
   */
  record Outcome(
      List<InvalidConfig.Problem> errors,
      List<TrialResult> trials,
      @Nullable Page<Revision.Change> changes,
      @Nullable Stored stored) {
    Outcome(List<InvalidConfig.Problem> errors, List<TrialResult> trials) {
      this(errors, trials, null, null);
    }
  }

  /** A pool that was deleted has no document, and an empty ETag. */
  record Stored(@Nullable ObjectNode document, String etag) {}

  /** {@code formerNames} has the name under which each user is stored. */
  record Edited(@Nullable PoolConfig pool, @Nullable List<String> formerNames) {}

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
  Outcome test(@RequestParam String name, @RequestBody Edited edited) {
    return new Outcome(List.of(), configuration.test(name, poolOf(name, edited)));
  }

  @PostMapping("/preview")
  @Needs(value = Role.ADMIN, action = "pool.put.dry_run")
  Outcome preview(
      @RequestParam String name, @RequestParam String etag, @RequestBody Edited edited) {
    PoolConfig pool = poolOf(name, edited);
    return new Outcome(
        List.of(),
        List.of(),
        configuration.tryPool(name, pool, etag.isEmpty() ? null : etag, etag.isEmpty()),
        null);
  }

  @PostMapping("/save")
  @Needs(value = Role.ADMIN, action = "pool.put")
  Outcome save(
      @RequestParam String name,
      @RequestParam String etag,
      @RequestBody Edited edited,
      Principal author) {
    PoolConfig pool = poolOf(name, edited);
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

  private PoolConfig poolOf(String name, Edited edited) {
    if (edited.pool == null
        || edited.formerNames == null
        || edited.formerNames.size() != edited.pool.users().size()) {
      throw new InvalidConfig("", "the form is incomplete; load the page again");
    }
    return PoolDocument.withPasswords(
        edited.pool, edited.formerNames, configuration.current().pools().get(name));
  }

  @ExceptionHandler
  Outcome mistaken(InvalidConfig invalid) {
    return new Outcome(invalid.problems(), List.of());
  }

  @ExceptionHandler
  Outcome refused(Refusal refusal, HttpServletRequest request, HttpServletResponse response) {
    if (refusal.kind() == Refusal.Kind.FORBIDDEN) {
      response.setStatus(HttpStatus.FORBIDDEN.value());
    }
    boolean overtaken =
        refusal.kind() == Refusal.Kind.STALE && !request.getParameter("etag").isEmpty();
    return new Outcome(
        List.of(new InvalidConfig.Problem("", String.valueOf(refusal.getMessage()))),
        List.of(),
        null,
        overtaken ? stored(request.getParameter("name")) : null);
  }

  private Stored stored(String name) {
    PoolConfig pool = configuration.current().pools().get(name);
    return pool == null
        ? new Stored(null, "")
        : new Stored(PoolDocument.of(pool), configuration.etag(pool));
  }
}
