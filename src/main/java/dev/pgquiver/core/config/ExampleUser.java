package dev.pgquiver.core.config;

import java.util.Comparator;
import java.util.Optional;

/** Chooses the user whom instructions for connecting name. */
public final class ExampleUser {
  private ExampleUser() {}

  /** Empty if no listed user can log in with a password. An application's own user comes first. */
  public static Optional<String> of(PoolConfig pool) {
    return pool.users().stream()
        .filter(user -> user.mayLogIn() && !user.turnedAway())
        .filter(user -> user.password() != null || pool.looksUp(user))
        .map(UserConfig::name)
        .filter(name -> isAdmittedFromSomewhere(pool, name))
        .min(Comparator.comparing(name -> worksForThePool(pool, name)));
  }

  /** The reader's address is not known, so only a rule without conditions settles the matter. */
  private static boolean isAdmittedFromSomewhere(PoolConfig pool, String user) {
    for (AccessRule rule : pool.access()) {
      if ((!rule.users().isEmpty() && !rule.users().contains(user))
          || Defaults.or(rule.replication(), false)
          || rule.encryption() == AccessRule.Encryption.NONE) {
        continue;
      }
      if (rule.action() == AccessRule.Action.ALLOW
          && Defaults.or(rule.authentication(), AccessRule.Proof.PASSWORD)
              == AccessRule.Proof.PASSWORD) {
        return true;
      }
      if (rule.addresses().isEmpty() && rule.sameUser() == null) {
        return false;
      }
    }
    return pool.access().isEmpty();
  }

  private static boolean worksForThePool(PoolConfig pool, String user) {
    return (pool.cache() != null && pool.cache().user().equals(user))
        || (pool.authQuery() != null && pool.authQuery().user().equals(user));
  }
}
