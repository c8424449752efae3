package dev.pgquiver.migrate;

import dev.pgquiver.config.AccessRule;
import dev.pgquiver.config.AccessRule.Action;
import dev.pgquiver.config.AccessRule.Encryption;
import dev.pgquiver.config.AddressRange;
import dev.pgquiver.config.InvalidConfig;
import io.netty.util.NetUtil;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Converts the lines of an HBA file into each pool's access rules. */
final class Hba {
  private static final Pattern FIELD = Pattern.compile("(?:\"[^\"]*\"|,\\h*|[^\\h\",])++");

  private record Line(List<String> databases, AccessRule rule) {}

  private final List<Line> lines = new ArrayList<>();

  Hba(Source source, List<Note> notes) {
    source.forEachLine(
        (text, where) -> {
          List<String> fields =
              new ArrayList<>(FIELD.matcher(text).results().map(MatchResult::group).toList());
          String type = fields.isEmpty() ? "" : fields.get(0).toLowerCase(Locale.ROOT);
          if (type.equals("local")) {
            notes.add(
                new Note(Note.Kind.NOT_NEEDED, where, "local", "the appliance has no Unix socket"));
            return;
          }
          if (!type.matches("host(ssl|nossl)?") || fields.size() < 5) {
            throw new InvalidConfig(
                where,
                "expected host, hostssl or hostnossl, then database, user, address and method");
          }
          String address = fields.get(3);
          byte[] mask = NetUtil.createByteArrayFromIpAddressString(fields.get(4));
          if (mask != null && fields.size() > 5) {
            address += "/" + BitSet.valueOf(mask).cardinality();
            fields.remove(4);
          }
          String method = fields.get(4).toLowerCase(Locale.ROOT);
          // Leaving such a line out could turn a refusal into a welcome.
          if ((fields.get(1) + "," + fields.get(2)).matches("(.*,\\h*)?[@+/].*")) {
            throw new InvalidConfig(
                where, "@files, +groups and /patterns cannot be converted; write the names out");
          }
          if (!method.matches("reject|md5|scram-sha-256|password")) {
            notes.add(
                new Note(
                    Note.Kind.UNSUPPORTED,
                    where,
                    method,
                    "these clients will need their password"));
          }
          List<String> users = names(fields.get(2));
          lines.add(
              new Line(
                  names(fields.get(1)),
                  new AccessRule(
                      method.equals("reject") ? Action.DENY : Action.ALLOW,
                      addresses(address, where),
                      users.contains("all") ? List.of() : users,
                      type.equals("host")
                          ? Encryption.ANY
                          : type.equals("hostssl") ? Encryption.REQUIRED : Encryption.NONE)));
        });
  }

  private static List<String> names(String field) {
    return Arrays.stream(field.split(","))
        .map(String::strip)
        .map(
            name ->
                name.matches("(?i)all|sameuser")
                    ? name.toLowerCase(Locale.ROOT)
                    : Source.unquote(name))
        .toList();
  }

  private static List<String> addresses(String address, String where) {
    if (address.equalsIgnoreCase("all")) {
      return List.of();
    }
    try {
      AddressRange.parse(address);
    } catch (IllegalArgumentException wrong) {
      throw new InvalidConfig(where, String.valueOf(wrong.getMessage()));
    }
    return List.of(address);
  }

  /** The databases that lines name outright. */
  Set<String> namedDatabases() {
    return lines.stream()
        .flatMap(line -> line.databases.stream())
        .filter(name -> !name.matches("all|replication|pgbouncer"))
        .collect(Collectors.toCollection(TreeSet::new));
  }

  List<AccessRule> rulesFor(String database) {
    List<AccessRule> rules = new ArrayList<>();
    for (Line line : lines) {
      AccessRule rule = line.rule;
      if (line.databases.contains("all") || line.databases.contains(database)) {
        rules.add(rule);
      } else if (line.databases.contains("sameuser")
          && (rule.users().isEmpty() || rule.users().contains(database))) {
        rules.add(
            new AccessRule(rule.action(), rule.addresses(), List.of(database), rule.encryption()));
      }
    }
    return rules.isEmpty()
        ? List.of(new AccessRule(Action.DENY, List.of(), List.of(), Encryption.ANY))
        : rules;
  }
}
