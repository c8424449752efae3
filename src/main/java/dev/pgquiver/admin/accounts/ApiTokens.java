package dev.pgquiver.admin.accounts;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.fleet.SharedState;
import dev.pgquiver.admin.store.ApiToken;
import dev.pgquiver.admin.store.Snapshot;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.store.TokenUseStore;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.core.config.TokenConfig;
import dev.pgquiver.core.config.Validation;
import jakarta.annotation.PreDestroy;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BinaryOperator;
import org.jspecify.annotations.Nullable;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Service;

/** The API tokens: those that were made here, and those that the configuration declares. */
@Service
public class ApiTokens {
  private static final int MAX_STORED = 1_000;

  /** {@code readOnly} says that its role is viewer. */
  public record Shown(
      @JsonUnwrapped ApiToken token,
      boolean readOnly,
      boolean declared,
      @Nullable Instant lastUsedAt) {}

  /** A new token, with the secret that is shown this once. */
  public record Issued(
      String id,
      String name,
      boolean readOnly,
      String token,
      Role role,
      List<String> pools,
      @Nullable Instant expiresAt) {}

  private final SharedState state;
  private final TokenUseStore uses;

  /** Those at this appliance, by the hash of each secret. */
  private final Map<String, Instant> lastUses = new ConcurrentHashMap<>();

  private volatile boolean usedSinceSaved;

  ApiTokens(SharedState state, Store store) {
    this.state = state;
    this.uses = new TokenUseStore(store);
  }

  private Map<String, ApiToken> all() {
    return allOf(state.current());
  }

  private static Map<String, ApiToken> allOf(Snapshot now) {
    Map<String, ApiToken> all = new HashMap<>(now.tokens());
    for (TokenConfig token : now.config().tokens()) {
      all.put(
          requireNonNull(token.hash()).toLowerCase(Locale.ROOT),
          new ApiToken(
              "declared-" + hash(token.name()).substring(0, 12),
              token.name(),
              token.role(),
              token.pools(),
              null,
              null,
              token.expiresAt()));
    }
    return all;
  }

  /** Finds one that has expired too, but that does not count as a use. */
  public Optional<ApiToken> use(String secret) {
    String hash = hash(secret);
    ApiToken token = all().get(hash);
    if (token != null && !token.hasExpired()) {
      lastUses.put(hash, Instant.now());
      usedSinceSaved = true;
    }
    return Optional.ofNullable(token);
  }

  @Scheduled(fixedDelay = 60_000, initialDelay = 60_000)
  @PreDestroy
  void saveLastUses() {
    if (usedSinceSaved) {
      usedSinceSaved = false;
      lastUses.keySet().retainAll(all().keySet());
      try {
        uses.add(Map.copyOf(lastUses), all().keySet());
      } catch (Refusal storeFailed) {
        usedSinceSaved = true;
      }
    }
  }

  /** The declared ones first, then the oldest. */
  public List<Shown> list() {
    try {
      uses.all()
          .forEach(
              (hash, time) -> lastUses.merge(hash, time, BinaryOperator.maxBy(Instant::compareTo)));
    } catch (Refusal storeFailed) {
      // Those at this appliance are known.
    }
    return all().entrySet().stream()
        .map(
            each ->
                new Shown(
                    each.getValue(),
                    each.getValue().role() == Role.VIEWER,
                    each.getValue().madeAt() == null,
                    lastUses.get(each.getKey())))
        .sorted(
            Comparator.comparing(
                    (Shown shown) -> requireNonNullElse(shown.token.madeAt(), Instant.MIN))
                .thenComparing(shown -> shown.token.name()))
        .toList();
  }

  public Issued issue(
      String name, Role role, List<String> pools, @Nullable Instant expiresAt, String maker) {
    AuditEntry.current()
        .ifPresent(
            entry ->
                entry
                    .on("token " + name)
                    .with(
                        "role "
                            + Spelling.of(role)
                            + (pools.isEmpty() ? "" : ", for " + String.join(", ", pools))
                            + (expiresAt == null ? "" : ", until " + expiresAt)));
    String secret = "pgq_" + Crypto.token(32);
    Validation.check(new TokenConfig(name, role, hash(secret), pools, expiresAt));
    ApiToken token =
        new ApiToken(
            HexFormat.of().formatHex(Crypto.random(6)),
            name,
            role,
            pools,
            Instant.now(),
            maker,
            expiresAt);
    if (token.hasExpired()
        || (expiresAt != null && expiresAt.isAfter(Instant.now().plus(Duration.ofDays(36_500))))) {
      throw new InvalidConfig(
          "expiresAt",
          "must be within the next hundred years; leave it out for a token that lasts");
    }
    state.change(
        now -> {
          requireRoomFor(name, now);
          return new SharedState.Edit(now.withToken(hash(secret), token));
        });
    return new Issued(token.id(), name, role == Role.VIEWER, secret, role, pools, expiresAt);
  }

  /** Events know a token by its name. Those that share one since an earlier release still work. */
  private static void requireRoomFor(String name, Snapshot now) {
    if (now.tokens().size() >= MAX_STORED) {
      throw new Refusal(
          Refusal.Kind.CONFLICT, "there are " + MAX_STORED + " tokens, the limit; revoke some");
    }
    // A page shows no difference between names that differ in spaces at their ends.
    if (allOf(now).values().stream().anyMatch(each -> each.name().strip().equals(name.strip()))) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "the token \"" + name + "\" exists already; choose another name, or revoke that token");
    }
  }

  public void revoke(String id) {
    state.change(now -> new SharedState.Edit(now.withToken(revocable(now, id), null)));
  }

  /** Returns the hash of its secret. */
  private static String revocable(Snapshot now, String id) {
    Map.Entry<String, ApiToken> found =
        allOf(now).entrySet().stream()
            .filter(each -> each.getValue().id().equals(id))
            .findFirst()
            .orElseThrow(() -> Refusal.noSuch("token", id));
    ApiToken token = found.getValue();
    AuditEntry.current().ifPresent(entry -> entry.on("token " + token.name()));
    if (token.madeAt() == null) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "the configuration declares the token \"" + token.name() + "\"; remove it there");
    }
    return found.getKey();
  }

  /** The secret is random, so a plain hash is enough. */
  private static String hash(String secret) {
    return HexFormat.of().formatHex(Crypto.sha256(secret.getBytes(UTF_8)));
  }
}
