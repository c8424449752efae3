package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** What the lexer and the pool know about settings by name. All names are in lower case. */
public final class SettingNames {
  public static final String ROLE = "role";
  public static final String SESSION_USER = "session_authorization";
  public static final String APPLICATION = "application_name";
  public static final String IDLE_LIMIT = "idle_session_timeout";
  public static final String TEMP_BUFFERS = "temp_buffers";
  static final List<String> CHARACTERISTICS =
      List.of(
          "default_transaction_isolation",
          "default_transaction_read_only",
          "default_transaction_deferrable");

  private static final Set<String> PARSING =
      Set.of(
          "datestyle",
          "timezone",
          "intervalstyle",
          "timezone_abbreviations",
          "client_encoding",
          "standard_conforming_strings",
          "backslash_quote",
          "array_nulls",
          "transform_null_equals",
          "xmloption",
          "lc_monetary");
  private static final Set<String> TRANSACTIONAL =
      Set.of(
          "transaction_isolation",
          "transaction_read_only",
          "transaction_deferrable",
          "seed",
          "is_superuser");
  private static final Set<String> FIXED =
      Set.of("server_version", "server_encoding", "integer_datetimes", "in_hot_standby");
  private static final Set<String> NAMING_OBJECTS =
      Set.of(
          ROLE,
          SESSION_USER,
          "default_tablespace",
          "temp_tablespaces",
          "default_table_access_method",
          "default_text_search_config");
  private static final Pattern VALID = Pattern.compile("[a-z_][a-z0-9_$.]{0,199}");

  private SettingNames() {}

  /** Whether a statement's meaning is fixed by this setting's value at the time it is parsed. */
  public static boolean affectsParsing(String name) {
    return PARSING.contains(name);
  }

  /** Whether it has a bearing on how a statement is read, or on what its names mean. */
  public static boolean isInScope(String name) {
    return affectsParsing(name) || name.equals("search_path") || isRoleOrUser(name);
  }

  /** What these settings change in the text that immutable functions give, which plans keep. */
  public static String outputStyle(Map<String, String> settings) {
    String digits = settings.getOrDefault("extra_float_digits", "1");
    return (digits.startsWith("0") || digits.startsWith("-") ? digits : "")
        + settings.getOrDefault("bytea_output", "");
  }

  /** Whether a value that is folded into a plan can depend on this setting. */
  public static boolean affectsFolding(String name) {
    return (affectsParsing(name) && !name.equals("client_encoding"))
        || name.startsWith("lc_")
        || name.equals("default_text_search_config");
  }

  /** Whether a reported parameter can change by what a session does. */
  public static boolean isSettable(String reported) {
    return !FIXED.contains(reported);
  }

  public static boolean outlivesTransaction(String name) {
    return !TRANSACTIONAL.contains(name);
  }

  /** Whether a SET of it that has succeeded will do so again, and do nothing else. */
  static boolean isRepeatable(String name) {
    return isValid(name)
        && outlivesTransaction(name)
        && !name.equals(TEMP_BUFFERS)
        && !name.equals(IDLE_LIMIT);
  }

  /** Whether its value must exist in the database, and may be the session's to use or not. */
  public static boolean namesAnObject(String name) {
    return NAMING_OBJECTS.contains(name);
  }

  /** Whether a change of this setting can change this reported parameter. */
  public static boolean reports(String parameter, String name) {
    return parameter.equalsIgnoreCase(name)
        || (parameter.equals("is_superuser") && isRoleOrUser(name));
  }

  /** Names with a dot belong to applications or extensions, and pg_settings may not list them. */
  public static boolean isCustom(String name) {
    return name.indexOf('.') > 0;
  }

  public static boolean isRoleOrUser(String name) {
    return name.equals(ROLE) || name.equals(SESSION_USER);
  }

  /** Whether a server reports this application_name back unchanged. */
  public static boolean isPlainApplicationName(String value) {
    return value.length() <= Identifiers.MAX_LENGTH
        && value.chars().allMatch(c -> c >= ' ' && c < 0x7f);
  }

  public static boolean isValid(String name) {
    return VALID.matcher(name).matches();
  }

  /** The setting that SET or RESET names at this token, in any of the special spellings. */
  static String at(Tokens tokens, int at) {
    if (tokens.are(at, "time", "zone")) {
      return "timezone";
    }
    if (tokens.are(at, "session", "authorization")) {
      return SESSION_USER;
    }
    if (tokens.are(at, "xml", "option")) {
      return "xmloption";
    }
    if (tokens.are(at, "transaction", "isolation")) {
      return "transaction_isolation";
    }
    StringBuilder name = new StringBuilder(tokens.value(at));
    for (int dot = at + 1; tokens.is(dot, '.') && name.length() < 200; dot += 2) {
      name.append('.').append(tokens.isName(dot + 1) ? tokens.value(dot + 1) : "");
    }
    return switch (tokens.word(at).isEmpty() ? "" : name.toString()) {
      case "schema" -> "search_path";
      case "names" -> "client_encoding";
      default -> new String(name.toString().getBytes(ISO_8859_1), UTF_8).toLowerCase(Locale.ROOT);
    };
  }
}
