package dev.pgquiver.admin.api;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.service.Accounts;
import dev.pgquiver.admin.service.Page;
import dev.pgquiver.admin.store.ApiToken;
import dev.pgquiver.admin.store.Backups;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.tags.Tag;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1")
@Tag(name = "Appliance")
class ApplianceApi {
  record TokenRequest(@Nullable String name, @Nullable Boolean readOnly) {}

  record PasswordChange(@Nullable String current, @Nullable String password) {}

  private final Accounts accounts;
  private final Backups backups;

  ApplianceApi(Accounts accounts, Backups backups) {
    this.accounts = accounts;
    this.backups = backups;
  }

  @GetMapping("/tokens")
  @Operation(summary = "API tokens, without their secrets")
  Page<ApiToken> tokens() {
    return new Page.Window(0, Page.MAX_LIMIT).of(accounts.tokens());
  }

  @PostMapping("/tokens")
  @ResponseStatus(HttpStatus.CREATED)
  @Operation(
      summary = "Make a token, read-only unless readOnly is false; its secret is shown this once")
  Accounts.Issued issue(@RequestBody TokenRequest request) {
    return accounts.issue(
        requireNonNullElse(request.name, ""), requireNonNullElse(request.readOnly, true));
  }

  @DeleteMapping("/tokens/{id}")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Revoke a token")
  void revoke(@PathVariable String id) {
    accounts.revoke(id);
  }

  @PutMapping("/admin/password")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Change the password of admin")
  void changePassword(@RequestBody PasswordChange change) {
    accounts.changePassword(
        requireNonNullElse(change.current, ""), requireNonNullElse(change.password, ""));
  }

  @GetMapping("/backup")
  @Operation(summary = "A zip file of the data directory, keys included")
  ResponseEntity<byte[]> backup() throws IOException {
    ByteArrayOutputStream zip = new ByteArrayOutputStream();
    backups.write(zip);
    return ResponseEntity.ok()
        .contentType(MediaType.valueOf("application/zip"))
        .header("Content-Disposition", "attachment; filename=pgquiver-backup.zip")
        .body(zip.toByteArray());
  }
}
