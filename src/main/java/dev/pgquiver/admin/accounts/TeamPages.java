package dev.pgquiver.admin.accounts;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Redirects;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Spelling;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;

@Controller
@RequestMapping("/team")
public class TeamPages {
  private final Accounts accounts;
  private final ApiTokens tokens;
  private final Engine engine;

  TeamPages(Accounts accounts, ApiTokens tokens, Engine engine) {
    this.accounts = accounts;
    this.tokens = tokens;
    this.engine = engine;
  }

  @GetMapping
  String team(@AuthenticationPrincipal Actor actor, Model model) {
    model.addAttribute("accounts", accounts.list()).addAttribute("roles", Role.values());
    model
        .addAttribute("tokens", actor.role() == Role.ADMIN ? tokens.list() : List.of())
        .addAttribute("poolNames", engine.config().pools().keySet());
    return "team";
  }

  @PostMapping("/accounts")
  @Needs(value = Role.ADMIN, action = "account.put")
  String create(
      @RequestParam String name,
      @RequestParam Role role,
      @RequestParam String password,
      @RequestParam String again,
      RedirectAttributes flash) {
    AuditEntry.current().ifPresent(entry -> entry.on("account " + name));
    accounts.create(name, role, SettingsPages.confirmed(password, again));
    return Redirects.done(
        flash, "The account " + name + " is created, and can log in now.", "/team");
  }

  @PostMapping("/accounts/{name}")
  @Needs(value = Role.ADMIN, action = "account.put")
  String change(
      @PathVariable String name,
      @RequestParam Role was,
      @RequestParam Role role,
      @RequestParam String password,
      @RequestParam String again,
      RedirectAttributes flash) {
    accounts.change(
        name, was, role, SettingsPages.confirmed(password, again).isEmpty() ? null : password);
    return Redirects.done(
        flash,
        name
            + " has the role "
            + Spelling.of(role)
            + (password.isEmpty() ? "." : ", and a new password."),
        "/team");
  }

  @PostMapping("/accounts/{name}/delete")
  @Needs(value = Role.ADMIN, action = "account.delete")
  String delete(@PathVariable String name, RedirectAttributes flash) {
    accounts.delete(name);
    return Redirects.done(flash, "The account " + name + " is deleted.", "/team");
  }

  @PostMapping("/tokens")
  @Needs(value = Role.ADMIN, action = "token.create")
  String issue(
      @RequestParam String name,
      @RequestParam Role role,
      @RequestParam String pool,
      @RequestParam int days,
      @AuthenticationPrincipal Actor maker,
      RedirectAttributes flash) {
    flash.addFlashAttribute(
        "secret",
        tokens
            .issue(
                name,
                role,
                pool.isEmpty() ? List.of() : List.of(pool),
                days == 0 ? null : Instant.now().plus(Duration.ofDays(days)),
                maker.name())
            .token());
    flash.addFlashAttribute("secretOf", name);
    return "redirect:/team";
  }

  @PostMapping("/tokens/{id}/revoke")
  @Needs(value = Role.ADMIN, action = "token.revoke")
  String revoke(@PathVariable String id, RedirectAttributes flash) {
    tokens.revoke(id);
    return Redirects.done(flash, "The token is revoked.", "/team");
  }
}
