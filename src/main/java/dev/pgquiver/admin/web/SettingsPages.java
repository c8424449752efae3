package dev.pgquiver.admin.web;

import dev.pgquiver.admin.service.Accounts;
import dev.pgquiver.engine.Engine;
import jakarta.servlet.http.HttpSession;
import java.time.Duration;
import java.time.Instant;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;

@Controller
@RequestMapping("/settings")
class SettingsPages {
  private final Accounts accounts;
  private final Engine engine;

  SettingsPages(Accounts accounts, Engine engine) {
    this.accounts = accounts;
    this.engine = engine;
  }

  @GetMapping
  String settings(Model model) {
    Instant expiry = engine.tls().identity().leaf().getNotAfter().toInstant();
    model
        .addAttribute("tokens", accounts.tokens())
        .addAttribute("fixedPassword", accounts.isPasswordFixed());
    model
        .addAttribute("expiry", expiry)
        .addAttribute("daysLeft", Duration.between(Instant.now(), expiry).toDays())
        .addAttribute("generated", engine.tls().isGenerated());
    model
        .addAttribute("hostnames", String.join(", ", engine.settings().tls().hostnames()))
        .addAttribute("caExpiry", engine.tls().authority().certificate().getNotAfter().toInstant());
    return "settings";
  }

  @PostMapping("/password")
  String changePassword(
      @RequestParam String current, @RequestParam String password, HttpSession session) {
    accounts.changePassword(current, password);
    session.invalidate();
    return "redirect:/login?changed";
  }

  @PostMapping("/tokens")
  String issue(
      @RequestParam String name, @RequestParam boolean readOnly, RedirectAttributes flash) {
    flash.addFlashAttribute("secret", accounts.issue(name, readOnly).token());
    return "redirect:/settings";
  }

  @PostMapping("/tokens/{id}/revoke")
  String revoke(@PathVariable String id, RedirectAttributes flash) {
    accounts.revoke(id);
    return PageAdvice.done(flash, "The token is revoked.", "/settings");
  }
}
