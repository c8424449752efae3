package dev.pgquiver.core.sql;

import static java.util.Objects.requireNonNullElse;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Judges code in a language other than SQL and PL/pgSQL. Its interpreter lives as long as the
 * server process, and no query clears it. So code counts as keeping values there, unless it is Perl
 * or Python that plainly has only local variables.
 */
public final class Interpreted {
  private static final Pattern STRING = Pattern.compile("'([^']*+)'|\"([^\"]*+)\"");
  private static final Pattern RUNS_SQL = Pattern.compile("\\bspi_|\\bplpy\\b");
  private static final Pattern PERL_VARIABLE = Pattern.compile("[$@%]#?\\{?([A-Za-z_]\\w*+)");
  private static final Pattern PERL_DECLARATION =
      Pattern.compile("\\bmy\\s*+(\\([^)]*+\\)|[$@%]\\w++)");
  private static final Pattern PERL_GLOBAL =
      Pattern.compile(
          "\\b(our|state|sub|eval|package|require|srand|spi_prepare|open|tie)\\b|\\buse\\s++(?!strict|warnings)|[$@%&*]\\w*+::|\\*[{A-Za-z]\\w*+\\s*+=|\\$[\\\\/,;\"]\\s*+=");
  private static final Set<String> PERL_LOCALS = Set.of("_", "_TD", "a", "b");
  private static final Pattern PYTHON_GLOBAL =
      Pattern.compile(
          "\\b(GD|SD|globals?|vars|[gs]etattr|exec|eval|open)\\b|__|\\.\\w++\\s*+[-+|]?=(?!=)|\\b(import|from)\\s++(?!(json|re|math|hashlib|hmac|base64|binascii|string|datetime|time|itertools|functools|collections|unicodedata|uuid|urllib|textwrap|zlib|csv|io|struct|difflib|ipaddress|statistics|html|typing|operator|fractions|secrets)\\b(?!\\s*+,))");
  private static final int MAX_STRINGS = 1_000;

  private Interpreted() {}

  public static Effects effectsOf(String language, String source, boolean immutable) {
    boolean perl = language.startsWith("plperl");
    boolean known = perl || language.startsWith("plpython");
    if (!known && immutable) {
      return Effects.NONE;
    }
    Effects effects =
        known && !(perl ? hasPerlGlobals(source) : PYTHON_GLOBAL.matcher(source).find())
            ? Effects.NONE
            : Effects.of(Effect.INTERPRETER_MEMORY);
    if (effects.isEmpty() && !RUNS_SQL.matcher(source).find()) {
      return effects;
    }
    return STRING
        .matcher(source)
        .results()
        .limit(MAX_STRINGS)
        .map(
            string ->
                Literals.asCode(requireNonNullElse(string.group(1), string.group(2)), false)
                    .effects())
        .reduce(effects.plus(Effects.OPAQUE).plus(Effects.of(Effect.RUNS_TEXT)), Effects::plus);
  }

  private static boolean hasPerlGlobals(String source) {
    Set<String> locals = new HashSet<>(PERL_LOCALS);
    PERL_DECLARATION
        .matcher(source)
        .results()
        .forEach(declared -> locals.addAll(perlVariables(declared.group(1))));
    // A string can hold scalars and arrays only if it has double quotes, and never a hash.
    String code =
        STRING
            .matcher(source)
            .replaceAll(
                string ->
                    Matcher.quoteReplacement(
                        string.group(2) == null
                            ? string.group(1).contains("\n") ? string.group() : "''"
                            : string.group().replace('%', ' ')));
    return PERL_GLOBAL.matcher(code).find()
        || code.contains("$_{")
        || code.contains("%_")
        || !locals.containsAll(perlVariables(code));
  }

  private static List<String> perlVariables(String source) {
    return PERL_VARIABLE.matcher(source).results().map(variable -> variable.group(1)).toList();
  }
}
