package dev.pgquiver.config;

import java.net.InetAddress;
import java.util.List;

/**
 * A line in the spirit of pg_hba.conf. The first rule that matches decides; if a pool has rules and
 * none matches, the login is refused. An empty list matches everyone.
 */
public record AccessRule(
    Action action, List<String> addresses, List<String> users, Encryption encryption) {
  public AccessRule {
    action = Defaults.or(action, Action.ALLOW);
    addresses = Defaults.list(addresses);
    users = Defaults.list(users);
    encryption = Defaults.or(encryption, Encryption.ANY);
  }

  public enum Action {
    ALLOW,
    DENY
  }

  /** Which connections the rule matches, as host, hostssl and hostnossl do. */
  public enum Encryption {
    ANY,
    REQUIRED,
    NONE
  }

  public static boolean allows(
      List<AccessRule> rules, InetAddress address, String user, boolean encrypted) {
    for (AccessRule rule : rules) {
      if ((rule.encryption == Encryption.ANY
              || encrypted == (rule.encryption == Encryption.REQUIRED))
          && (rule.users.isEmpty() || rule.users.contains(user))
          && (rule.addresses.isEmpty()
              || rule.addresses.stream()
                  .anyMatch(range -> AddressRange.parse(range).contains(address)))) {
        return rule.action == Action.ALLOW;
      }
    }
    return rules.isEmpty();
  }
}
