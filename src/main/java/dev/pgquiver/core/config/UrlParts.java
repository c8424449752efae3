package dev.pgquiver.core.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.net.URLDecoder;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A {@code postgres://} URL as libpq's keywords and their values. A refusal never quotes the URL,
 * which holds a password.
 */
final class UrlParts {
  /**
   * Only a driver's own parameters may hold an @. Anywhere else, it ends a password that has a ? in
   * it.
   */
  private static final String QUERY =
      "(?:(?:user|password|passfile|dbname|options|service|requirepeer|(?:ssl|krb|gss)\\w+|\\w*application_name|ApplicationName)=[^&]*+|[^&@]++|&)*+";

  private static final String ADDRESS = "(?:\\[[^]]++]|[^:/?@,\\s]*+)(?::\\d{1,5}+)?";

  /**
   * A password may hold @, / and ? as they are, so it is the shortest after which the rest fits.
   */
  private static final Pattern LENIENT =
      form("(?<user>[^:/?]+?)(?::(?<password>.*?))?", "[^?@]*", QUERY);

  /** As libpq reads it, the first @ ends the password. */
  private static final Pattern STRICT =
      form("(?<user>[^:/?@]+)(?::(?<password>[^/@]*))?", "[^?]*", ".*");

  /** What a shell, a .env file or YAML has around a URL: a variable's name, psql, and quotes. */
  private static final Pattern WRAPPED =
      Pattern.compile(
          "\\s*+(?:(?:export|psql)\\s++)?(?:[\\w.-]++(?:\\s*+=|:\\s)\\s*+)?"
              + "(?:(?<quote>['\"`])(?<quoted>.*)\\k<quote>[;,]?|(?<bare>.*))");

  private static final Pattern PARAMETER = Pattern.compile("([^&=]+)=?([^&]*)");
  private static final Pattern PORT = Pattern.compile("(.*?)(?::(\\d+))?");
  private static final int MAX_LENGTH = 4_096;

  private final String field;
  private final String url;
  private final List<String> addresses;
  private final Map<String, List<Integer>> places = new LinkedHashMap<>();
  private final Set<String> read = new HashSet<>();

  private static Pattern form(String login, String database, String query) {
    return Pattern.compile(
        "\\s*(?:jdbc:)?postgres(?:ql)?://(?:"
            + login
            + "@)??(?<hosts>"
            + ADDRESS
            + "(?:,"
            + ADDRESS
            + "){0,255})(?:/(?<dbname>"
            + database
            + "))?(?:\\?(?<query>"
            + query
            + "))?");
  }

  /**
   * libpq's reading, unless it leaves a mere word for a host, and a whole address behind a later @.
   */
  private static Matcher matcherFor(String url) {
    Matcher strict = STRICT.matcher(url);
    boolean likely =
        strict.matches()
            && strict.group("user") != null
            && (strict.group("hosts").matches(".*[.:].*")
                || !url.substring(url.lastIndexOf('@')).matches(".*[/:].*"));
    return likely ? strict : LENIENT.matcher(url);
  }

  /** Spaces stand for what comes before the URL, so that each part keeps its place in the text. */
  private static String unwrapped(String text) {
    Matcher wrapped = WRAPPED.matcher(text.stripTrailing());
    if (!wrapped.matches()) {
      return text.stripTrailing();
    }
    String group = wrapped.group("quote") == null ? "bare" : "quoted";
    return " ".repeat(wrapped.start(group)) + wrapped.group(group).stripTrailing();
  }

  UrlParts(String field, String url) {
    this.field = field;
    this.url = url;
    Matcher parts = url.length() > MAX_LENGTH ? null : matcherFor(unwrapped(url));
    if (parts == null || !parts.matches()) {
      throw malformed();
    }
    addresses = List.of(parts.group("hosts").split(",", -1));
    Stream.of("user", "password", "dbname")
        .filter(name -> parts.group(name) != null && !parts.group(name).isEmpty())
        .forEach(name -> places.put(name, List.of(parts.start(name), parts.end(name))));
    if (parts.group("query") != null) {
      PARAMETER
          .matcher(url)
          .region(parts.start("query"), parts.end("query"))
          .results()
          .forEach(each -> places.put(each.group(1), List.of(each.start(2), each.end(2))));
    }
  }

  /** Null if it is absent or empty. */
  @Nullable String value(String name) {
    read.add(name);
    List<Integer> at = placeOf(name);
    String text = at.isEmpty() ? "" : url.substring(at.get(0), at.get(1));
    try {
      return text.isEmpty() ? null : URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
    } catch (IllegalArgumentException stray) {
      throw wrong("has a stray percent sign; write it as %25");
    }
  }

  <E extends Enum<E>> @Nullable E choice(String name, Class<E> type) {
    String text = value(name);
    try {
      return text == null ? null : Spelling.read(type, text);
    } catch (IllegalArgumentException unknown) {
      throw wrong("has an unknown " + name + ", which " + unknown.getMessage());
    }
  }

  /** From, and to; empty if it is absent. */
  List<Integer> placeOf(String name) {
    return places.getOrDefault(name, List.of());
  }

  List<String> hosts() {
    String given = value("host");
    // An IPv6 address is not decoded, since its zone follows a percent sign.
    List<String> hosts =
        given != null
            ? List.of(given.split(",", -1))
            : addresses.stream().map(address -> partOf(address, 1).replace("%25", "%")).toList();
    if (hosts.stream().anyMatch(host -> host.matches("(?i)(/|%2F|@).*"))) {
      throw wrong("names a Unix socket, which the appliance does not use; give a host name");
    }
    if (hosts.contains("")) {
      throw malformed();
    }
    return hosts.stream().map(host -> host.replaceAll("[\\[\\]]", "")).toList();
  }

  /** One for each host. As in libpq, a single one counts for all. */
  List<Integer> ports() {
    String given = value("port");
    int hosts = hosts().size();
    List<String> ports =
        given != null
            ? List.of(given.split(",", -1))
            : addresses.stream().map(address -> partOf(address, 2)).toList();
    if (!ports.stream().allMatch(port -> port.matches("\\d{0,5}"))) {
      throw malformed();
    }
    if (ports.size() != 1 && ports.size() != hosts) {
      throw wrong(
          "has "
              + ports.size()
              + " ports for "
              + Spelling.some(hosts, "host")
              + "; give one, or one for each");
    }
    return (ports.size() == 1 ? Collections.nCopies(hosts, ports.get(0)) : ports)
        .stream().map(port -> port.isEmpty() ? 5432 : Integer.parseInt(port)).toList();
  }

  private static String partOf(String address, int group) {
    Matcher parts = PORT.matcher(address);
    return parts.matches() ? requireNonNullElse(parts.group(group), "") : "";
  }

  /** The names of the parameters that nothing has asked for. */
  List<String> unread() {
    return places.keySet().stream()
        .filter(name -> !read.contains(name) && name.matches("[\\w.-]{1,40}"))
        .toList();
  }

  InvalidConfig wrong(String message) {
    return new InvalidConfig(field, message);
  }

  private InvalidConfig malformed() {
    return wrong("must look like postgres://user:password@host:5432/database");
  }
}
