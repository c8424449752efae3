package dev.pgquiver.admin.configuration;

import dev.pgquiver.admin.configuration.Configuration.Intent;
import dev.pgquiver.admin.store.Revision;
import dev.pgquiver.admin.web.ApiSetup;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.admin.web.Uploads;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Passwords;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.tools.migrate.Importer;
import dev.pgquiver.tools.migrate.Source;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.Parameter;
import io.swagger.v3.oas.annotations.media.Content;
import io.swagger.v3.oas.annotations.media.Schema;
import io.swagger.v3.oas.annotations.responses.ApiResponse;
import io.swagger.v3.oas.annotations.tags.Tag;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.security.Principal;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springdoc.core.annotations.ParameterObject;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.multipart.MultipartRequest;

@RestController
@RequestMapping("/api/v1")
@Tag(name = "Configuration")
class ConfigApi {
  private final Configuration configuration;

  ConfigApi(Configuration configuration) {
    this.configuration = configuration;
  }

  @GetMapping("/config")
  @Operation(summary = "The whole configuration, without passwords")
  ResponseEntity<Config> config() {
    return reply(configuration.current());
  }

  @PutMapping("/config")
  @Needs(value = Role.ADMIN, action = "config.put")
  @Operation(
      summary = "Replace the whole configuration",
      description = "The body is YAML if its Content-Type is application/yaml, and otherwise JSON.")
  @ApiResponse(
      responseCode = "200",
      description = "The configuration or, with dryRun, the differences",
      content = @Content(schema = @Schema(oneOf = {Config.class, DryRun.class})))
  ResponseEntity<?> replace(
      @RequestBody Config config,
      @RequestHeader(name = "If-Match", required = false) @Nullable String ifMatch,
      @Parameter(description = DryRun.HELP) @RequestParam(required = false) @Nullable String dryRun,
      Principal author) {
    if (DryRun.isAsked(dryRun)) {
      return DryRun.reply(configuration.tryReplace(config, ifMatch));
    }
    return reply(configuration.replace(config, new Intent(author.getName(), ifMatch)));
  }

  @GetMapping("/revisions")
  @Operation(summary = "Changes of the configuration, newest first")
  Page<Revision> revisions(@ParameterObject Page.Window window) {
    return configuration.revisions(window);
  }

  @PostMapping("/revisions/{id}/rollback")
  @Needs(value = Role.ADMIN, action = "config.rollback")
  @Operation(summary = "Put back the configuration that a revision made")
  @ApiResponse(
      responseCode = "200",
      description = "The configuration or, with dryRun, the differences",
      content = @Content(schema = @Schema(oneOf = {Config.class, DryRun.class})))
  ResponseEntity<?> rollBack(
      @PathVariable long id,
      @Parameter(description = "Put back this pool alone") @RequestParam(required = false)
          @Nullable String pool,
      @RequestHeader(name = "If-Match", required = false) @Nullable String ifMatch,
      @Parameter(description = DryRun.HELP) @RequestParam(required = false) @Nullable String dryRun,
      Principal author) {
    if (DryRun.isAsked(dryRun)) {
      return DryRun.reply(configuration.tryRollBack(id, pool, ifMatch));
    }
    return reply(configuration.rollBack(id, pool, new Intent(author.getName(), ifMatch)));
  }

  private ResponseEntity<Config> reply(Config config) {
    return ResponseEntity.ok().eTag(configuration.etag(config)).body(Passwords.hidden(config));
  }

  @PostMapping("/import")
  @Needs(value = Role.ADMIN, action = "import.convert")
  @Operation(
      summary = "Convert a pgbouncer.ini or pgcat.toml; nothing is saved",
      description =
          "Send one file as the body, or several as multipart/form-data. The reply can be sent to"
              + " PUT /config.")
  Importer.Result convert(HttpServletRequest request) throws IOException {
    return Importer.fromUpload(
        request instanceof MultipartRequest
            ? Uploads.sources(request)
            : List.of(Source.of("upload", ApiSetup.limited(request.getInputStream()))));
  }
}
