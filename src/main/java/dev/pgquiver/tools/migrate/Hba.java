package dev.pgquiver.tools.migrate;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.config.AccessRule.Action;
import dev.pgquiver.core.config.AccessRule.Encryption;
import dev.pgquiver.core.config.AccessRule.Proof;
import dev.pgquiver.core.config.AddressRange;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.InvalidConfig;
import io.netty.util.NetUtil;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Converts the lines of an HBA file into each pool's access rules. */
final class Hba {
  private static final Pattern FIELD = Pattern.compile("(?:\"[^\"]*\"|,\\h*|[^\\h\",])++");

  private static final Pattern NAME = Pattern.compile("(?:\"[^\"]*\"|[^\\h\",])++");

  /** Here a comment needs no space before it. */
  private static final Pattern COMMENT = Pattern.compile("^((?:\"[^\"]*\"|[^\"#])*+)#.*");

  private static final String METHODS =
      "reject|md5|scram-sha-256|password|cert|trust|peer|pam|ldap";

  /** A field's keywords, and the names in it. A keyword in quotes is a name. */
  private record Names(Set<String> keywords, List<String> names) {
    static Names of(String field, String keywords) {
      Map<Boolean, List<String>> parts =
          NAME.matcher(field)
              .results()
              .map(MatchResult::group)
              .collect(Collectors.partitioningBy(name -> name.matches("(?i)" + keywords)));
      return new Names(
          requireNonNull(parts.get(true)).stream()
              .map(word -> word.toLowerCase(Locale.ROOT))
              .collect(Collectors.toSet()),
          requireNonNull(parts.get(false)).stream().map(Source::unquote).toList());
    }

    boolean has(String keyword) {
      return keywords.contains(keyword);
    }
  }

  private record Line(
      Action action,
      Encryption encryption,
      Names databases,
      Names users,
      List<String> addresses,
      boolean certificate) {}

  private final List<Line> lines = new ArrayList<>();

  Hba(Source source, List<Note> notes) {
    source.forEachLine(
        (text, where) -> {
          List<String> fields =
              new ArrayList<>(
                  FIELD
                      .matcher(Source.withoutComment(COMMENT.matcher(text).replaceFirst("$1")))
                      .results()
                      .map(MatchResult::group)
                      .toList());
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
          if (!method.matches(METHODS)) {
            throw new InvalidConfig(
                where, "the method must be one of " + METHODS.replace("|", ", "));
          }
          if (NAME.matcher(fields.get(1) + "," + fields.get(2))
              .results()
              .anyMatch(name -> name.group().matches("(?=.*[A-Z])(?i:all|sameuser|replication)"))) {
            notes.add(
                new Note(
                    Note.Kind.ATTENTION,
                    where,
                    "hba",
                    "a keyword in capitals was taken as the keyword; to PgBouncer it is a name"));
          }
          if (method.equals("cert") && fields.size() > 5) {
            notes.add(
                new Note(
                    Note.Kind.UNSUPPORTED,
                    where,
                    "map",
                    "a certificate's common name must be the user's own"));
          } else if (!method.matches("reject|md5|scram-sha-256|password|cert")) {
            notes.add(
                new Note(
                    Note.Kind.UNSUPPORTED,
                    where,
                    method,
                    "these clients will need their password"));
          }
          lines.add(
              new Line(
                  method.equals("reject") ? Action.DENY : Action.ALLOW,
                  type.equals("host")
                      ? Encryption.ANY
                      : type.equals("hostssl") ? Encryption.REQUIRED : Encryption.NONE,
                  Names.of(fields.get(1), "all|sameuser|replication"),
                  Names.of(fields.get(2), "all|sameuser"),
                  addresses(address, where),
                  method.equals("cert")));
        });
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
        .flatMap(line -> line.databases.names.stream())
        .filter(name -> !Config.CONSOLE_DATABASES.contains(name))
        .collect(Collectors.toCollection(TreeSet::new));
  }

  boolean hasCertificateLogins() {
    return lines.stream().anyMatch(Line::certificate);
  }

  /** {@code usual} is what a line demands that names no certificate, if more than a password. */
  List<AccessRule> rulesFor(String database, @Nullable Proof usual) {
    List<AccessRule> rules = new ArrayList<>();
    for (Line line : lines) {
      Proof proof =
          line.action == Action.DENY ? null : line.certificate ? Proof.CERTIFICATE : usual;
      boolean named = line.databases.has("all") || line.databases.names.contains(database);
      // Only the keyword admits physical replication, and it admits nothing else.
      if (named || line.databases.has("sameuser")) {
        addRules(line, !named, false, proof, rules);
      }
      if (line.databases.has("replication") && !Config.CONSOLE_DATABASES.contains(database)) {
        addRules(line, false, true, proof, rules);
      }
    }
    return rules.isEmpty() ? List.of(AccessRule.of(Action.DENY, Encryption.ANY)) : rules;
  }

  private static void addRules(
      Line line,
      boolean sameUser,
      boolean replication,
      @Nullable Proof proof,
      List<AccessRule> rules) {
    boolean all = line.users.has("all");
    if (all || !line.users.names.isEmpty()) {
      rules.add(
          new AccessRule(
              line.action,
              line.addresses,
              all ? List.of() : line.users.names,
              line.encryption,
              sameUser ? true : null,
              replication,
              proof));
    }
    if (!all && line.users.has("sameuser")) {
      rules.add(
          new AccessRule(
              line.action, line.addresses, List.of(), line.encryption, true, replication, proof));
    }
  }
}
