package dev.pgquiver.admin.accounts;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.core.config.AccountConfig;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Role;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.tags.Tag;
import java.security.Principal;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1")
@Tag(name = "Accounts and tokens")
class AccountsApi {
  record AccountRequest(@Nullable Role role, @Nullable String password) {}

  record PasswordChange(@Nullable String current, @Nullable String password) {}

  record Me(String name, Role role, List<String> pools) {}

  record TokenRequest(
      @Nullable String name,
      @Nullable Boolean readOnly,
      @Nullable Role role,
      @Nullable List<String> pools,
      @Nullable Instant expiresAt) {
    Role chosenRole() {
      if (role == null) {
        return requireNonNullElse(readOnly, true) ? Role.VIEWER : Role.ADMIN;
      }
      if (readOnly != null && readOnly != (role == Role.VIEWER)) {
        throw new InvalidConfig("readOnly", "contradicts role; give one of the two");
      }
      return role;
    }
  }

  private final Accounts accounts;
  private final ApiTokens tokens;

  AccountsApi(Accounts accounts, ApiTokens tokens) {
    this.accounts = accounts;
    this.tokens = tokens;
  }

  @GetMapping("/accounts")
  @Operation(summary = "Accounts, without their passwords")
  Page<Accounts.Shown> accounts() {
    List<Accounts.Shown> all = accounts.list();
    return new Page<>(all, all.size());
  }

  @PutMapping("/accounts/{name}")
  @Needs(value = Role.ADMIN, action = "account.put")
  @Operation(
      summary = "Create or change an account",
      description = "A field that is left out stays as it is. If-None-Match: * only creates.")
  ResponseEntity<Accounts.Shown> put(
      @PathVariable String name,
      @RequestBody AccountRequest request,
      @RequestHeader(name = "If-None-Match", required = false) @Nullable String ifNoneMatch) {
    HttpStatus status = accounts.find(name).isPresent() ? HttpStatus.OK : HttpStatus.CREATED;
    return ResponseEntity.status(status)
        .body(
            "*".equals(ifNoneMatch)
                ? accounts.create(name, request.role, request.password)
                : accounts.put(name, request.role, request.password));
  }

  @DeleteMapping("/accounts/{name}")
  @Needs(value = Role.ADMIN, action = "account.delete")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Delete an account, which ends its logins")
  void delete(@PathVariable String name) {
    accounts.delete(name);
  }

  @GetMapping("/me")
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(summary = "Who is asking, and with what rights")
  Me me(@AuthenticationPrincipal Actor actor) {
    return new Me(actor.name(), actor.role(), actor.pools());
  }

  @PutMapping("/me/password")
  @Needs(value = Role.VIEWER, action = "account.password")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Change the password of one's own account")
  void changeOwnPassword(@RequestBody PasswordChange change, Principal actor) {
    accounts.changePassword(
        actor.getName(),
        requireNonNullElse(change.current, ""),
        requireNonNullElse(change.password, ""));
  }

  @PutMapping("/admin/password")
  @Needs(value = Role.ADMIN, action = "account.password")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Change the password of admin")
  void changePassword(@RequestBody PasswordChange change) {
    changeOwnPassword(change, () -> AccountConfig.ADMIN);
  }

  @GetMapping("/tokens")
  @Needs(Role.ADMIN)
  @Operation(summary = "API tokens, without their secrets")
  Page<ApiTokens.Shown> tokens() {
    List<ApiTokens.Shown> all = tokens.list();
    return new Page<>(all, all.size());
  }

  @PostMapping("/tokens")
  @Needs(value = Role.ADMIN, action = "token.create")
  @ResponseStatus(HttpStatus.CREATED)
  @Operation(
      summary = "Make a token; its secret is shown this once",
      description = "It is a viewer by default. readOnly: false stands for the role admin.")
  ApiTokens.Issued issue(@RequestBody TokenRequest request, Principal maker) {
    return tokens.issue(
        requireNonNullElse(request.name, ""),
        request.chosenRole(),
        requireNonNullElse(request.pools, List.of()),
        request.expiresAt,
        maker.getName());
  }

  @DeleteMapping("/tokens/{id}")
  @Needs(value = Role.ADMIN, action = "token.revoke")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Revoke a token")
  void revoke(@PathVariable String id) {
    tokens.revoke(id);
  }
}
