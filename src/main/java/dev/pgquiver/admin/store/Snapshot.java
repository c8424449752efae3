package dev.pgquiver.admin.store;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Role;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * All that the store decides, and that an appliance must have at hand while the store is away.
 *
 * @param author that of the last revision; empty without one
 * @param adminVerifier SCRAM's, as are those of the accounts; null before the first start is over
 * @param tokens by the hash of each secret
 */
public record Snapshot(
    StoreVersion version,
    String author,
    Config config,
    @Nullable String adminVerifier,
    Map<String, StoredAccount> accounts,
    Map<String, ApiToken> tokens) {
  /** An account that was made through the API. */
  public record StoredAccount(Role role, String verifier) {}

  public Snapshot withConfig(Config next) {
    return new Snapshot(version, author, next, adminVerifier, accounts, tokens);
  }

  public Snapshot withAdmin(String verifier) {
    return new Snapshot(version, author, config, verifier, accounts, tokens);
  }

  /** With null, the account is removed; likewise the token below. */
  public Snapshot withAccount(String name, @Nullable StoredAccount account) {
    return new Snapshot(
        version, author, config, adminVerifier, with(accounts, name, account), tokens);
  }

  public Snapshot withToken(String hash, @Nullable ApiToken token) {
    return new Snapshot(
        version, author, config, adminVerifier, accounts, with(tokens, hash, token));
  }

  private static <T> Map<String, T> with(Map<String, T> all, String key, @Nullable T value) {
    Map<String, T> changed = new HashMap<>(all);
    changed.compute(key, (same, before) -> value);
    return Map.copyOf(changed);
  }

  @Override
  public String toString() {
    return version.toString();
  }
}
