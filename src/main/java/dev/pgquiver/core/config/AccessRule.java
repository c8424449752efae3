package dev.pgquiver.core.config;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.net.InetAddress;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A line in the spirit of pg_hba.conf. The first rule that matches decides; if a pool has rules and
 * none matches, the login is refused. An empty list, like an absent condition, matches everyone.
 *
 * @param sameUser whether the user must have the name of the database, or must not
 * @param replication whether the connection must be for physical replication, or must not
 * @param authentication what a client that it allows must show; a password if absent
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record AccessRule(
    Action action,
    List<String> addresses,
    List<String> users,
    Encryption encryption,
    @Nullable Boolean sameUser,
    @Nullable Boolean replication,
    @Nullable Proof authentication) {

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

  public enum Proof {
    PASSWORD,
    CERTIFICATE,
    CERTIFICATE_AND_PASSWORD
  }

  /** A login, as rules see it. */
  public record Caller(
      InetAddress address, String user, String database, boolean encrypted, boolean replication) {}

  public static AccessRule of(Action action, Encryption encryption) {
    return new AccessRule(action, List.of(), List.of(), encryption, null, null, null);
  }

  /** What the caller must show, or null if it is refused. */
  public static @Nullable Proof demand(List<AccessRule> rules, Caller caller) {
    for (AccessRule rule : rules) {
      if (rule.matches(caller)) {
        return rule.action == Action.ALLOW
            ? Defaults.or(rule.authentication, Proof.PASSWORD)
            : null;
      }
    }
    return rules.isEmpty() ? Proof.PASSWORD : null;
  }

  private boolean matches(Caller caller) {
    return (encryption == Encryption.ANY || caller.encrypted == (encryption == Encryption.REQUIRED))
        && (users.isEmpty() || users.contains(caller.user))
        && (sameUser == null || sameUser == caller.user.equals(caller.database))
        && (replication == null || replication == caller.replication)
        && (addresses.isEmpty()
            || addresses.stream()
                .anyMatch(range -> AddressRange.parse(range).contains(caller.address)));
  }
}
