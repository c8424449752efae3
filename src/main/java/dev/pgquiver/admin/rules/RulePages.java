package dev.pgquiver.admin.rules;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Redirects;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Rule;
import dev.pgquiver.core.config.Spelling;
import java.security.Principal;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HexFormat;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Controller;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;

/** The dashboard's buttons for rules. Each leads to the overview, which lists them. */
@Controller
public class RulePages {
  private static final Duration FIRST_LIFE = Duration.ofHours(1);
  private static final int MAX_MINUTES = 7 * 24 * 60;

  private final Rules rules;

  RulePages(Rules rules) {
    this.rules = rules;
  }

  /** What a button is for. Exactly one is given. */
  record Target(
      @Nullable String statement, @Nullable String applicationName, @Nullable String user) {
    /** The same for the same target, so that a second click renews the rule. */
    String ruleName(Rule.Action action) {
      String client = applicationName != null ? applicationName : user;
      String label = client == null ? "statement" : client.replaceAll("[^A-Za-z0-9]+", "-");
      return String.join(
              "-",
              Spelling.of(action),
              label.substring(0, Math.min(30, label.length())),
              HexFormat.of().formatHex(Crypto.sha256(toString().getBytes(UTF_8)), 0, 3))
          .replaceAll("-+", "-");
    }
  }

  /** A limit starts at a quarter of the pool's size. */
  @PostMapping("/pools/{name}/rules")
  @Needs(value = Role.OPERATOR, action = "rule.put")
  String make(
      @PathVariable String name,
      @RequestParam boolean deny,
      @RequestParam(required = false) @Nullable String statement,
      @RequestParam(required = false) @Nullable String applicationName,
      @RequestParam(required = false) @Nullable String user,
      Principal author,
      RedirectAttributes flash) {
    Rule.Action action = deny ? Rule.Action.DENY : Rule.Action.LIMIT;
    String rule = new Target(statement, applicationName, user).ruleName(action);
    Optional<Rule> before = rules.own(name, rule);
    Integer maxServers =
        deny
            ? null
            : before.map(Rule::maxServers).orElse(Math.max(1, rules.poolOf(name).size() / 4));
    Instant expiresAt = after(FIRST_LIFE);
    if (before.filter(standing -> !standing.hasExpired(expiresAt)).isPresent()) {
      return Redirects.done(
          flash, "Rule " + rule + " is in force already, and stays as it is.", "/");
    }
    rules.put(
        name,
        rule,
        new Rule(statement, applicationName, user, action, maxServers, expiresAt, null),
        author.getName());
    return Redirects.done(
        Redirects.ofThePast(flash),
        "Rule " + rule + " holds for an hour. What was running goes on until you cancel it.",
        "/");
  }

  private static Instant after(Duration life) {
    return Instant.now().plus(life).truncatedTo(ChronoUnit.SECONDS);
  }

  /** Without {@code minutes} its expiry stays, and with 0 it has none. */
  @PostMapping("/pools/{name}/rules/{rule}")
  @Needs(value = Role.OPERATOR, action = "rule.put")
  String change(
      @PathVariable String name,
      @PathVariable String rule,
      @RequestParam(required = false) @Nullable Integer maxServers,
      @RequestParam(required = false) @Nullable Integer minutes,
      Principal author,
      RedirectAttributes flash) {
    Rule now = rules.own(name, rule).orElseThrow(() -> Refusal.noSuch("rule", rule));
    if (minutes != null && (minutes < 0 || minutes > MAX_MINUTES)) {
      throw new InvalidConfig("minutes", "must be from 0 to " + MAX_MINUTES);
    }
    Instant expiresAt =
        minutes == null
            ? now.expiresAt()
            : minutes == 0 ? null : after(Duration.ofMinutes(minutes));
    rules.put(
        name,
        rule,
        new Rule(
            now.statement(),
            now.applicationName(),
            now.user(),
            now.action(),
            maxServers,
            expiresAt,
            null),
        author.getName());
    return Redirects.done(flash, "Rule " + rule + " was changed.", "/");
  }

  @PostMapping("/pools/{name}/rules/{rule}/lift")
  @Needs(value = Role.OPERATOR, action = "rule.delete")
  String lift(@PathVariable String name, @PathVariable String rule, RedirectAttributes flash) {
    rules.lift(name, rule);
    return Redirects.done(flash, "Rule " + rule + " was lifted.", "/");
  }
}
