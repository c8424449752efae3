package dev.pgquiver.admin.accounts;

import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Role;
import jakarta.servlet.http.HttpSession;
import java.security.Principal;
import java.time.Duration;
import java.time.Instant;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;

@Controller
@RequestMapping("/settings")
public class SettingsPages {
  private final Accounts accounts;
  private final Engine engine;

  SettingsPages(Accounts accounts, Engine engine) {
    this.accounts = accounts;
    this.engine = engine;
  }

  @GetMapping
  String settings(Principal actor, Model model) {
    Instant expiry = engine.tls().certificate().leaf().getNotAfter().toInstant();
    model.addAttribute("passwordFixedBy", accounts.passwordFixedBy(actor.getName()).orElse(null));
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
  @Needs(value = Role.VIEWER, action = "account.password")
  String changePassword(
      @RequestParam String current,
      @RequestParam String password,
      @RequestParam String again,
      Principal actor,
      HttpSession session) {
    accounts.changePassword(actor.getName(), current, confirmed(password, again));
    session.invalidate();
    return "redirect:/login?changed";
  }

  /** A new password is typed twice. */
  static String confirmed(String password, String again) {
    if (!password.equals(again)) {
      throw new InvalidConfig("", "the two new passwords differ, so nothing was changed");
    }
    return password;
  }
}
