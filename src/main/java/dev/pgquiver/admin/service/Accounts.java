package dev.pgquiver.admin.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.store.AdminPassword;
import dev.pgquiver.admin.store.ApiToken;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.auth.Crypto;
import dev.pgquiver.auth.ScramVerifier;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.Refusal;
import java.time.Instant;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The admin's password and the API tokens. They are checked from memory, so a failed store locks
 * nobody out.
 */
public class Accounts {
  private static final int MAX_TOKENS = 1_000;

  /** A new token, with the secret that is shown this once. */
  public record Issued(String id, String name, boolean readOnly, String token) {}

  private final Store store;
  private final Engine engine;
  private final boolean fixedPassword;
  private final Map<String, ApiToken> tokens;
  private volatile ScramVerifier admin;

  public Accounts(Store store, Engine engine, ApplianceProperties properties) {
    this.store = store;
    this.engine = engine;
    this.tokens = new ConcurrentHashMap<>(store.tokens());
    String given = properties.adminPassword();
    this.fixedPassword = given != null;
    ScramVerifier stored = store.adminVerifier().map(ScramVerifier::parse).orElse(null);
    if (stored != null && (given == null || stored.matches(given))) {
      admin = stored;
      engine.setAdminVerifier(stored.format());
    } else {
      String password = given != null ? given : AdminPassword.generate();
      admin = save(password);
      // Past the logger, which may ship its lines elsewhere.
      if (given == null) {
        System.out.println("The password of admin is " + password + " (shown only this once)");
      }
    }
  }

  private ScramVerifier save(String password) {
    ScramVerifier verifier = AdminPassword.verifierOf(password);
    store.saveAdminVerifier(verifier.format());
    engine.setAdminVerifier(verifier.format());
    return verifier;
  }

  public boolean isAdminPassword(String password) {
    return admin.matches(password);
  }

  /** Changes whenever the password does, which ends the logins that were made with the old one. */
  public Object passwordVersion() {
    return admin;
  }

  public boolean isPasswordFixed() {
    return fixedPassword;
  }

  public synchronized void changePassword(String current, String password) {
    if (fixedPassword) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "PGQUIVER_ADMIN_PASSWORD sets the password; change it there and restart");
    }
    if (!isAdminPassword(current)) {
      throw new InvalidConfig("current", "is not the present password");
    }
    admin = save(AdminPassword.checked(password));
  }

  public Optional<ApiToken> token(String secret) {
    return Optional.ofNullable(tokens.get(hash(secret)));
  }

  public List<ApiToken> tokens() {
    return tokens.values().stream().sorted(Comparator.comparing(ApiToken::madeAt)).toList();
  }

  public synchronized Issued issue(String name, boolean readOnly) {
    if (name.isBlank() || name.length() > 63 || name.chars().anyMatch(Character::isISOControl)) {
      throw new InvalidConfig("name", "must be text of 1 to 63 characters");
    }
    if (tokens.size() >= MAX_TOKENS) {
      throw new Refusal(
          Refusal.Kind.CONFLICT, "there are " + MAX_TOKENS + " tokens, the limit; revoke some");
    }
    String secret = "pgq_" + Crypto.token(32);
    ApiToken token =
        new ApiToken(HexFormat.of().formatHex(Crypto.random(6)), name, readOnly, Instant.now());
    store.addToken(token, hash(secret));
    tokens.put(hash(secret), token);
    return new Issued(token.id(), name, readOnly, secret);
  }

  public synchronized void revoke(String id) {
    if (tokens.values().stream().noneMatch(token -> token.id().equals(id))) {
      throw Refusal.noSuch("token", id);
    }
    store.removeToken(id);
    tokens.values().removeIf(token -> token.id().equals(id));
  }

  /** The secret is random, so a plain hash is enough. */
  private static String hash(String secret) {
    return HexFormat.of().formatHex(Crypto.sha256(secret.getBytes(UTF_8)));
  }
}
