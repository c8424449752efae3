package dev.pgquiver.core.catalog;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.sql.Code;
import dev.pgquiver.core.sql.Quoting;
import java.util.Arrays;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The queries that read a catalog. Any role can run them, on PostgreSQL 13 and later, with
 * pg_catalog as the search path. Objects from OID 16384 on are the database's own, and temporary
 * ones are left out.
 */
public final class CatalogQueries {
  /** How many of each kind of object {@link #GLANCE} looks at. */
  private static final int NEWEST = 50;

  /**
   * Functions fall into so many buckets by their OID, and a bucket is read again when it changes.
   */
  static final int BUCKETS = 256;

  private static final String LASTING =
      "p.oid >= 16384 AND p.pronamespace <> ALL (ARRAY(SELECT oid FROM pg_namespace WHERE nspname ~"
          + " '^pg_temp_'))";

  /** The relations that can have code behind them. */
  private static final String TABLES =
      "c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'";

  private static final String DEPENDENCIES =
      "pg_depend d JOIN pg_class c ON d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid"
          + " WHERE "
          + TABLES;

  /** Kind and name of what is the same in every database. */
  public static final String BUILT_INS =
      """
      SELECT 'reads', word::text FROM pg_get_keywords()
      UNION ALL SELECT CASE WHEN bool_and(provolatile <> 'v' AND proparallel <> 'u') THEN 'reads' ELSE 'writes' END, proname::text
        FROM pg_proc WHERE oid < 16384 GROUP BY proname
      UNION ALL SELECT 'setting', name FROM pg_settings WHERE context = 'superuser'\
      """;

  /** Each bucket of functions, and a value that changes with any of them. */
  public static final String FUNCTION_VERSIONS =
      "SELECT oid::bigint %% %d, count(*) || ' ' || sum(hashint8(xmin::text::bigint * 1000003 + oid::bigint)) FROM pg_proc p WHERE %s GROUP BY 1"
          .formatted(BUCKETS, LASTING);

  /**
   * Kind, name and mark of each relation, then the other marks, then what holds of the whole
   * database. A server gives the same marks for a {@link Watch}: a relation's name and OID as one
   * number, and the transaction that wrote each dependency on it, which every trigger, rule, policy
   * and default has.
   */
  public static final String RELATIONS =
      """
      SELECT CASE WHEN c.oid >= 16384 AND (relkind = 'v' OR relrowsecurity) THEN 'guarded' ELSE 'plain' END, relname::text,
          (hashname(relname) # c.oid::int4)::text
        FROM pg_class c WHERE %1$s
      UNION ALL SELECT DISTINCT 'mark', '', d.xmin::text FROM %2$s
      UNION ALL SELECT 'mark', '', xmin::text FROM pg_event_trigger
      UNION ALL SELECT 'mark', '', xmin::text FROM pg_constraint WHERE contypid >= 16384
      UNION ALL SELECT 'domain', typname::text, '0' FROM pg_type WHERE typtype = 'd' AND oid >= 16384
      UNION ALL (SELECT 'sequence', '', '0' FROM pg_sequence LIMIT 1)
      UNION ALL (SELECT 'cached', '', '0' FROM pg_sequence WHERE seqcache > 1 LIMIT 1)
      UNION ALL SELECT 'text', '', '0' FROM pg_type WHERE typname = 'text' AND oid >= 16384
      UNION ALL SELECT 'restricted', '', '0' FROM unnest('{pg_proc,pg_class,pg_depend,pg_constraint,pg_event_trigger}'::text[]) name
        WHERE NOT has_table_privilege('public', name, 'SELECT')\
      """
          .formatted(TABLES, DEPENDENCIES);

  /**
   * The use and name of what calls current_setting, and the stored bytes of the setting's name, if
   * that is a constant. A call whose result is only compared with NULLIF is left out. Unlike
   * printing the definitions, this takes no lock.
   */
  public static final String SETTING_READS =
      """
      WITH trees (use, name, tree) AS (
        SELECT CASE WHEN ev_type = '1' THEN 'M' ELSE 'W' END, relname, concat(ev_action, ev_qual)
          FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class WHERE r.oid >= 16384 AND relkind <> 'm'
        UNION ALL SELECT 'M', relname, concat(polqual, polwithcheck) FROM pg_policy JOIN pg_class c ON c.oid = polrelid
        UNION ALL SELECT 'W', relname, adbin::text FROM pg_attrdef JOIN pg_class c ON c.oid = adrelid
        UNION ALL SELECT 'W', relname, tgqual::text FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
        UNION ALL SELECT 'W', relname, conbin::text FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
        UNION ALL SELECT 'M', typname, conbin::text FROM pg_constraint JOIN pg_type t ON t.oid = contypid
        UNION ALL SELECT 'M', typname, typdefaultbin::text FROM pg_type WHERE typtype = 'd')
      SELECT DISTINCT use, name, coalesce(part[3], '') FROM trees, regexp_matches(tree,
          '(NULLIFEXPR[^{]*)?[{]FUNCEXPR :funcid (2077|3294) [^{]*[{](?:CONST [^[{]*[[] ([-0-9 ]*) [\\]])?', 'g') found (part)
        WHERE tree ~ ':funcid (2077|3294) ' AND (part[1] IS NULL OR part[2] = '2077')\
      """;

  /** The use and name of something, then those of what it uses. */
  public static final String LINKS =
      """
      WITH owner (classid, objid, use, name, passes) AS (
        SELECT 'pg_rewrite'::regclass, r.oid, u.use, c.relname, u.passes FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class,
          (VALUES ('M', 'M'), ('W', 'W')) u (use, passes) WHERE r.oid >= 16384 AND (u.use = 'W' OR r.ev_type = '1' AND c.relkind = 'v')
        UNION ALL SELECT 'pg_policy'::regclass, p.oid, 'M', c.relname, 'M' FROM pg_policy p JOIN pg_class c ON c.oid = p.polrelid
        UNION ALL SELECT 'pg_proc'::regclass, oid, 'C', proname, 'W' FROM pg_proc
            WHERE oid >= 16384 AND (prosrc = '' OR prokind = 'a' OR pronargdefaults > 0)),
        suspect AS NOT MATERIALIZED (SELECT p.oid, p.proname FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
        WHERE p.oid >= 16384 AND (l.lanname NOT IN ('c', 'internal') OR p.provolatile <> 'i' OR p.prokind = 'a')),
      code AS (
        SELECT d.classid, d.objid, 'C' AS use, p.proname AS name FROM suspect p
          JOIN pg_depend d ON d.refclassid = 'pg_proc'::regclass AND d.refobjid = p.oid
        UNION ALL SELECT d.classid, d.objid, 'M', o.oprname FROM pg_operator o
          JOIN pg_depend d ON d.refclassid = 'pg_operator'::regclass AND d.refobjid = o.oid WHERE o.oid >= 16384
        UNION ALL SELECT d.classid, d.objid, 'M', t.typname FROM pg_type t
          JOIN pg_depend d ON d.refclassid = 'pg_type'::regclass AND d.refobjid = t.oid AND d.classid <> 'pg_cast'::regclass
          WHERE t.oid >= 16384 AND (t.typtype = 'd' OR t.typelem IN (SELECT oid FROM pg_type WHERE typtype = 'd')))
      SELECT o.use, o.name, code.use, code.name FROM code JOIN owner o USING (classid, objid)
      UNION SELECT o.use, o.name, o.passes, c.relname FROM owner o
        JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = (o.classid, o.objid, 'pg_class'::regclass) JOIN pg_class c ON c.oid = d.refobjid
      UNION SELECT 'W', c.relname, code.use, code.name FROM code JOIN pg_class c ON c.oid = CASE code.classid
          WHEN 'pg_trigger'::regclass THEN (SELECT tgrelid FROM pg_trigger WHERE oid = code.objid)
          WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid FROM pg_attrdef WHERE oid = code.objid)
          WHEN 'pg_constraint'::regclass THEN (SELECT conrelid FROM pg_constraint WHERE oid = code.objid)
          WHEN 'pg_class'::regclass THEN coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = code.objid), code.objid) END
        WHERE c.relpersistence <> 't'
      UNION SELECT 'M', t.typname, code.use, code.name FROM code JOIN pg_type t ON t.oid = CASE code.classid
          WHEN 'pg_constraint'::regclass THEN (SELECT contypid FROM pg_constraint WHERE oid = code.objid)
          WHEN 'pg_type'::regclass THEN code.objid END
      UNION SELECT 'M', o.oprname, code.use, code.name FROM code JOIN pg_operator o ON code.classid = 'pg_operator'::regclass AND o.oid = code.objid
      UNION SELECT 'W', '', 'C', p.proname FROM pg_event_trigger e JOIN pg_proc p ON p.oid = e.evtfoid
        WHERE e.evtevent <> 'login'
      UNION SELECT 'M', n.name, 'C', p.proname FROM pg_cast k JOIN suspect p ON p.oid = k.castfunc
        JOIN pg_type t ON t.oid = CASE WHEN k.castsource >= 16384 THEN k.castsource ELSE k.casttarget END,
        LATERAL (SELECT t.typname UNION SELECT c.relname FROM pg_depend d JOIN pg_class c ON c.oid = d.objid
          WHERE (d.refclassid, d.refobjid, d.classid) = ('pg_type'::regclass, t.oid, 'pg_class'::regclass)) n (name)
      UNION SELECT 'W', parent.relname, 'W', child.relname FROM (
          SELECT inhparent, inhrelid FROM pg_inherits
          UNION ALL SELECT confrelid, conrelid FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) f (above, below)
        JOIN pg_class parent ON parent.oid = f.above JOIN pg_class child ON child.oid = f.below WHERE parent.relpersistence <> 't'\
      """;

  /**
   * The use and name of what does more than read, and the built-in function that may be the cause:
   * foreign tables, and stored trees that write, lock rows or call a volatile one.
   */
  public static final String LOCKERS =
      """
      WITH RECURSIVE remote (oid) AS (SELECT ftrelid FROM pg_foreign_table
        UNION SELECT inhparent FROM pg_inherits JOIN remote ON remote.oid = inhrelid),
      trees (use, name, tree) AS (
        SELECT 'M', relname, ev_action::text FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class WHERE r.oid >= 16384 AND ev_type = '1'
        UNION ALL SELECT 'M', relname, polqual::text FROM pg_policy JOIN pg_class c ON c.oid = polrelid
        UNION ALL SELECT 'M', typname, conbin::text FROM pg_constraint JOIN pg_type t ON t.oid = contypid WHERE t.oid >= 16384)
      SELECT 'M', relname, '' FROM remote JOIN pg_class USING (oid)
      UNION SELECT use, name, '' FROM trees WHERE tree ~ ':hasForUpdate true|:commandType [2-9]'
      UNION SELECT use, name, p.proname FROM trees, regexp_matches(tree, ':funcid ([0-9]+)', 'g') called (id)
        JOIN pg_proc p ON p.oid = called.id[1]::oid WHERE p.oid < 16384 AND (p.provolatile = 'v' OR p.proparallel = 'u')\
      """;

  private static final String SMALL_CATALOGS =
      Stream.of(
              "pg_rewrite",
              "pg_policy",
              "pg_event_trigger",
              "pg_cast",
              "pg_foreign_table",
              "pg_aggregate",
              "pg_operator WHERE oid >= 16384")
          .map(catalog -> "SELECT xmin::text FROM " + catalog)
          .collect(joining(" UNION ALL "));

  /** One value that changes with any view, rule or policy, and with the newest of the rest. */
  public static final String GLANCE =
      versions(
          SMALL_CATALOGS,
          "SELECT c.oid || c.relname::text FROM pg_class c WHERE "
              + TABLES
              + " ORDER BY c.oid DESC LIMIT "
              + NEWEST,
          newest("pg_trigger", "x.tgrelid"),
          newest("pg_attrdef", "x.adrelid"),
          newest("pg_constraint", "x.conrelid"));

  /** The same for all of a {@link Schema}, at a cost that grows with the number of tables. */
  public static final String SURVEY =
      """
      WITH temporary AS MATERIALIZED (SELECT oid FROM pg_class WHERE relpersistence = 't')
      """
          + versions(
              SMALL_CATALOGS,
              "SELECT concat(c.oid, c.relname, c.relrowsecurity) FROM pg_class c WHERE " + TABLES,
              "SELECT d.xmin::text FROM " + DEPENDENCIES,
              "SELECT relacl::text FROM pg_class WHERE oid IN ('pg_proc'::regclass,"
                  + " 'pg_class'::regclass, 'pg_depend'::regclass)",
              lasting("pg_sequence", "seqrelid"),
              lasting("pg_trigger", "tgrelid"),
              lasting("pg_attrdef", "adrelid"),
              lasting("pg_constraint", "conrelid"),
              lasting("pg_type", "typrelid") + " AND oid >= 16384 AND typtype <> 'b'",
              lasting("pg_depend", "objid")
                  + " AND refclassid = 'pg_type'::regclass AND refobjid = ANY (ARRAY(SELECT oid"
                  + " FROM pg_type WHERE typtype = 'd' AND oid >= 16384))");

  private CatalogQueries() {}

  /**
   * Stands in for the text of a stored tree: a call of each function in it, and a word for each
   * other thing that counts. Unlike printing the tree, it waits for no table's lock.
   */
  private static String outline(String tree) {
    return """
    concat((SELECT string_agg(DISTINCT quote_ident(f.proname) || '(x); ', '')
        FROM regexp_matches(%1$s, ':funcid ([0-9]+)', 'g') called (id) JOIN pg_proc f ON f.oid = id[1]::oid),
      CASE WHEN %1$s ~ ':commandType [2-9]|:hasForUpdate true' THEN 'INSERT INTO x; ' END,
      CASE WHEN %1$s ~ ':relid [1-9]|SQLVALUEFUNCTION' THEN 'SELECT FROM x; ' END)\
    """
        .formatted(tree);
  }

  private static String printed(boolean prints, String tree, String printing) {
    return prints ? printing : outline(tree);
  }

  /** Matches a stored tree that calls one of these built-in functions. */
  private static String callsOf(Stream<String> names) {
    return "(SELECT ':funcid (' || string_agg(oid::text, '|') || ') ' FROM pg_proc WHERE oid < 16384 AND proname IN (%s))"
        .formatted(names.sorted().map(Quoting::text).collect(joining(",")));
  }

  /**
   * The functions of these buckets, as {@link Routine} reads them. A body in standard SQL is
   * printed only if its arguments matter, and with {@code prints}, since printing locks the tables
   * that it names.
   */
  public static String functions(int majorVersion, Set<Integer> buckets, boolean prints) {
    String body =
        majorVersion < 14
            ? "''"
            : "CASE WHEN p.prosqlbody::text ~ %s THEN %s ELSE %s END"
                .formatted(
                    callsOf(
                        Stream.concat(
                            Code.statefulBuiltIns().stream(), Stream.of("current_setting"))),
                    printed(prints, "p.prosqlbody::text", "pg_get_function_sqlbody(p.oid)"),
                    outline("p.prosqlbody::text"));
    return """
    SELECT p.oid, p.xmin, p.proname, l.lanname, concat_ws(' ',
        CASE p.provolatile WHEN 'i' THEN 'immutable' WHEN 'v' THEN 'volatile' END,
        CASE WHEN p.proparallel = 's' THEN 'parallel' END,
        CASE WHEN p.prokind = 'a' THEN 'aggregate' END,
        CASE WHEN p.prosrc = '' THEN 'standard' END,
        CASE WHEN p.pronargs > 0 AND p.pronargs - p.pronargdefaults <= 1 THEN 'field' END,
        CASE WHEN p.pronargs = 0 AND p.prorettype <> 'void'::regtype THEN 'generator' END,
        CASE WHEN p.proretset AND 'text'::regtype = ANY (p.proargtypes) THEN 'query' END,
        CASE WHEN p.oid IN (SELECT objid FROM pg_depend WHERE refclassid = 'pg_extension'::regclass
          AND classid = 'pg_proc'::regclass) THEN 'extension' END),
      CASE WHEN l.lanname IN ('c', 'internal') THEN p.probin
        WHEN l.lanname IN ('sql', 'plpgsql') THEN
          concat(CASE WHEN p.prosrc = '' THEN %s ELSE p.prosrc END, E'\\n; ', pg_get_expr(p.proargdefaults, 0))
        ELSE p.prosrc END,
      array_to_string(p.proargnames, ' '),
      CASE WHEN p.proconfig IS NOT NULL THEN
        (SELECT string_agg(split_part(entry, '=', 1), ' ') FROM unnest(p.proconfig) entry) END
    FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE %s AND ('%s'::bool[])[p.oid::bigint %% %d + 1]\
    """
        .formatted(
            body,
            LASTING,
            IntStream.range(0, BUCKETS)
                .mapToObj(bucket -> buckets.contains(bucket) ? "t" : "f")
                .collect(joining(",", "{", "}")),
            BUCKETS);
  }

  private static String versions(String... sources) {
    return "SELECT count(*) || ' ' || coalesce(sum(hashtext(version)), 0) FROM ("
        + Arrays.stream(sources).collect(joining(") UNION ALL (", "(", ")"))
        + ") versions (version)";
  }

  private static String newest(String catalog, String relation) {
    return "SELECT x.xmin::text FROM %s x WHERE (SELECT relpersistence FROM pg_class WHERE oid = %s) IS DISTINCT FROM 't' ORDER BY x.oid DESC LIMIT %d"
        .formatted(catalog, relation, NEWEST);
  }

  private static String lasting(String catalog, String relation) {
    return "SELECT xmin::text FROM %s WHERE %s NOT IN (TABLE temporary)"
        .formatted(catalog, relation);
  }

  /**
   * The use, name and text of each definition that calls a stateful built-in function. PostgreSQL
   * records no dependency on those, so the stored trees are searched. Only what is found is
   * printed, since printing takes locks; without {@code prints}, nothing is.
   */
  public static String definitions(boolean prints) {
    return """
    WITH calls AS MATERIALIZED %s,
      stateful AS MATERIALIZED (SELECT oid, proname FROM pg_proc WHERE oid < 16384 AND ':funcid ' || oid || ' ' ~ (TABLE calls))
    SELECT CASE WHEN r.ev_type = '1' AND c.relkind = 'v' THEN 'M' ELSE 'W' END, c.relname, %s
      FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
      WHERE r.oid >= 16384 AND c.relpersistence <> 't' AND concat(ev_action, ev_qual) ~ (TABLE calls)
    UNION ALL SELECT 'M', c.relname, %s FROM pg_policy JOIN pg_class c ON c.oid = polrelid
      WHERE c.relpersistence <> 't' AND concat(polqual, polwithcheck) ~ (TABLE calls)
    UNION ALL SELECT 'W', c.relname, %s FROM pg_attrdef JOIN pg_class c ON c.oid = adrelid
      WHERE c.relpersistence <> 't' AND adbin::text ~ (TABLE calls)
    UNION ALL SELECT 'W', c.relname, %s FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
      WHERE c.relpersistence <> 't' AND tgqual::text ~ (TABLE calls)
    UNION ALL SELECT CASE WHEN contypid = 0 THEN 'W' ELSE 'M' END, coalesce(c.relname, t.typname), %s
      FROM pg_constraint k LEFT JOIN pg_class c ON c.oid = conrelid LEFT JOIN pg_type t ON t.oid = contypid
      WHERE c.relpersistence IS DISTINCT FROM 't' AND conbin::text ~ (TABLE calls)
    UNION ALL SELECT 'M', typname, typdefault FROM pg_type WHERE typtype = 'd' AND typdefaultbin::text ~ (TABLE calls)
    UNION ALL SELECT 'M', oprname, s.proname || '(x)' FROM pg_operator JOIN stateful s ON s.oid = oprcode
    UNION ALL SELECT 'C', p.proname, s.proname || '(x)' FROM pg_aggregate
      JOIN stateful s ON s.oid IN (aggtransfn, aggfinalfn) JOIN pg_proc p ON p.oid = aggfnoid\
    """
        .formatted(
            callsOf(Code.statefulBuiltIns().stream()),
            printed(prints, "concat(ev_action, ev_qual)", "pg_get_ruledef(r.oid)"),
            printed(
                prints,
                "concat(polqual, polwithcheck)",
                "concat_ws(' ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck,"
                    + " polrelid))"),
            printed(prints, "adbin::text", "pg_get_expr(adbin, adrelid)"),
            printed(prints, "tgqual::text", "pg_get_triggerdef(t.oid)"),
            printed(prints, "conbin::text", "pg_get_constraintdef(k.oid)"));
  }
}
