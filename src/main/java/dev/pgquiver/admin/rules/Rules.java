package dev.pgquiver.admin.rules;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.fleet.FleetCalls;
import dev.pgquiver.admin.fleet.FleetControls;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.PoolRules;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.usage.HiddenKeys;
import dev.pgquiver.appliance.usage.UsageKey;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Rule;
import dev.pgquiver.core.sql.StatementKey;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** The rules of the whole fleet. */
@Service
public class Rules {
  private static final Pattern NAME = Pattern.compile("[\\p{L}\\p{N}_][\\p{L}\\p{N}_.-]{0,62}");
  private static final int MAX_STATEMENT = 20_000;
  private static final int MAX_NAME_BYTES = 63;
  private static final int MAX_SERVERS = 100_000;

  private static final Call<Boolean, PoolRules.Counted[]> LIST =
      Call.of("rules", Boolean.class, PoolRules.Counted[].class);
  private static final Call<Boolean, Boolean> AWAIT =
      Call.of("await-rules", Boolean.class, Boolean.class).within(Duration.ofSeconds(20));

  /**
   * A rule with its counts, which each appliance keeps from its start.
   *
   * @param matched the statements that it has denied, or the times that it has made a client wait
   * @param servers those that a limit's clients have now
   */
  public record Shown(
      String name, String pool, @JsonUnwrapped Rule rule, long matched, int servers, int waiting) {}

  private final Engine engine;
  private final FleetControls controls;
  private final FleetCalls calls;

  Rules(Engine engine, FleetControls controls) {
    this.engine = engine;
    this.controls = controls;
    this.calls = new FleetCalls(engine.fleet());
    engine.fleet().serve(LIST, any -> engine.rules().all().toArray(PoolRules.Counted[]::new));
    engine
        .fleet()
        .serve(
            AWAIT,
            any -> {
              engine.rules().awaitEffect();
              return true;
            });
  }

  /** By pool and name. */
  public List<Shown> all() {
    Map<List<String>, PoolRules.Counted> rules = new LinkedHashMap<>();
    engine.rules().all().forEach(own -> rules.put(List.of(own.pool(), own.name()), own));
    if (!rules.isEmpty()) {
      calls.askOthers(LIST, true).stream()
          .flatMap(Arrays::stream)
          .forEach(
              theirs ->
                  rules.computeIfPresent(
                      List.of(theirs.pool(), theirs.name()), (key, sum) -> sum.plus(theirs)));
    }
    return rules.values().stream()
        .map(
            each ->
                new Shown(
                    each.name(),
                    each.pool(),
                    shown(each.pool(), each.rule()),
                    each.matched(),
                    each.servers(),
                    each.waiting()))
        .toList();
  }

  List<Shown> of(String pool) {
    poolOf(pool);
    return all().stream().filter(each -> each.pool.equals(pool)).toList();
  }

  Shown find(String pool, String name) {
    return of(pool).stream()
        .filter(each -> each.name.equals(name))
        .findAny()
        .orElseThrow(() -> Refusal.noSuch("rule", name));
  }

  PoolConfig poolOf(String name) {
    PoolConfig pool = engine.config().serving(name);
    if (pool == null) {
      throw Refusal.noSuch("pool", name);
    }
    return pool;
  }

  Optional<Rule> own(String pool, String name) {
    return engine.rules().find(pool, name);
  }

  private Rule shown(String pool, Rule rule) {
    PoolConfig config = engine.config().serving(pool);
    return rule.statement() == null || (config != null && config.showQueries())
        ? rule
        : rule.withStatement(engine.settings().hiddenKeys().hide(rule.statement()));
  }

  /** Returns the rule as it is shown, once it holds on every appliance that answers. */
  Rule put(String pool, String name, Rule given, String author) {
    AuditEntry.current().ifPresent(entry -> entry.on("rule " + name));
    Rule rule = checked(name, given, author);
    change(pool, () -> engine.rules().put(pool, name, rule));
    Rule shown = shown(pool, rule);
    AuditEntry.current().ifPresent(entry -> entry.with(inWords(shown)));
    return shown;
  }

  void lift(String pool, String name) {
    AuditEntry.current().ifPresent(entry -> entry.on("rule " + name));
    Rule rule = own(pool, name).orElseThrow(() -> Refusal.noSuch("rule", name));
    change(pool, () -> engine.rules().lift(pool, name));
    AuditEntry.current()
        .ifPresent(entry -> entry.with("it was for " + shown(pool, rule).subject()));
  }

  private void change(String pool, Runnable change) {
    controls.change(List.of(pool), change);
    calls.ask(AWAIT, true, null);
  }

  /** The subject comes last, as a long one is cut. */
  private static String inWords(Rule rule) {
    return rule.effect()
        + (rule.expiresAt() == null ? "" : " until " + rule.expiresAt())
        + ": "
        + rule.subject();
  }

  /** With a statement's key in the place of its text, which may hold values. */
  private static Rule checked(String name, Rule rule, String author) {
    List<InvalidConfig.Problem> problems = new ArrayList<>();
    BiConsumer<String, @Nullable String> note =
        (field, message) -> {
          if (message != null) {
            problems.add(new InvalidConfig.Problem(field, message));
          }
        };
    if (!NAME.matcher(name).matches()) {
      note.accept("name", "must be 1 to 63 letters, digits, dots, dashes or underscores");
    }
    if (rule.statement() == null && rule.applicationName() == null && rule.user() == null) {
      note.accept("", "give a statement, an applicationName or a user for the rule to match");
    }
    note.accept("statement", rule.statement() == null ? null : statementProblem(rule.statement()));
    note.accept("applicationName", nameProblem(rule.applicationName()));
    note.accept("user", "".equals(rule.user()) ? "must not be empty" : nameProblem(rule.user()));
    note.accept("action", rule.action() == null ? "must be one of deny, limit" : null);
    note.accept("maxServers", limitProblem(rule));
    if (rule.hasExpired(Instant.now())) {
      note.accept("expiresAt", "has passed; give a later time, or leave it out");
    }
    if (!problems.isEmpty()) {
      throw new InvalidConfig(problems);
    }
    return new Rule(
        rule.statement() == null ? null : keyOf(rule.statement()),
        rule.applicationName(),
        rule.user(),
        rule.action(),
        rule.maxServers(),
        rule.expiresAt(),
        author);
  }

  private static String keyOf(String text) {
    return HiddenKeys.isHidden(text) ? text : StatementKey.of(text);
  }

  private static @Nullable String statementProblem(String text) {
    if (text.isBlank() || text.length() > MAX_STATEMENT) {
      return "must be a key from Usage, or a statement of up to 20,000 characters";
    }
    return canMatch(keyOf(text))
        ? null
        : text.equals(UsageKey.OTHERS)
            ? "stands for many statements; name one of them, or their application"
            : "only begins or ends a transaction or keeps a session in order, which no rule stops";
  }

  /** Whether a rule can be made for this key of Usage. */
  public static boolean canMatch(String key) {
    return !key.equals(UsageKey.OTHERS) && !StatementKey.isHousekeeping(key);
  }

  private static @Nullable String nameProblem(@Nullable String name) {
    if (name != null && name.getBytes(UTF_8).length > MAX_NAME_BYTES) {
      return "must have at most " + MAX_NAME_BYTES + " bytes, as PostgreSQL cuts it there";
    }
    return UsageKey.OTHERS.equals(name) ? "stands for many names; give one of them" : null;
  }

  private static @Nullable String limitProblem(Rule rule) {
    Integer maxServers = rule.maxServers();
    if (rule.action() != Rule.Action.LIMIT) {
      return maxServers != null && rule.denies() ? "is only for the action limit" : null;
    }
    return maxServers == null || maxServers < 1 || maxServers > MAX_SERVERS
        ? "must be from 1 to 100,000; for none, use the action deny"
        : null;
  }
}
