package dev.pgquiver.catalog;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.sql.Code;
import dev.pgquiver.sql.Quoting;
import java.util.Arrays;

/**
 * The queries that read a catalog. Any role can run them, on PostgreSQL 13 and later, with
 * pg_catalog as the search path. Objects from OID 16384 on are the database's own, and temporary
 * ones are left out.
 */
public final class CatalogQueries {
  /** How many of each kind of object {@link #GLANCE} looks at. */
  private static final int NEWEST = 50;

  private static final String LASTING = "NOT pg_is_other_temp_schema(p.pronamespace)";

  /** Kind and name of what is the same in every database. */
  public static final String BUILT_INS =
      """
      SELECT 'reads', word::text FROM pg_get_keywords()
      UNION ALL SELECT CASE WHEN bool_and(provolatile <> 'v' AND proparallel <> 'u') THEN 'reads' ELSE 'writes' END, proname::text
        FROM pg_proc WHERE oid < 16384 GROUP BY proname
      UNION ALL SELECT 'setting', name FROM pg_settings WHERE context = 'superuser'\
      """;

  /**
   * Name, kind, whether it can be written as a column, and source. C code that is safe in a
   * parallel worker cannot change its session, and nor do these triggers of contrib. A type that
   * could pass for text is listed too.
   */
  public static final String FUNCTIONS =
      """
      SELECT p.proname,
        CASE WHEN l.lanname IN ('sql', 'plpgsql') THEN CASE WHEN p.provolatile <> 'v' AND EXISTS (
            SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_proc'::regclass, p.oid, 'e')) THEN 'vouched' ELSE 'source' END
          WHEN l.lanname NOT IN ('c', 'internal') AND p.provolatile <> 'i' THEN 'opaque'
          WHEN p.probin IN ('$libdir/moddatetime', '$libdir/insert_username', '$libdir/autoinc') THEN 'harmless'
          WHEN p.prokind <> 'a' AND p.provolatile = 'v' AND p.proparallel <> 's' THEN 'opaque' ELSE 'harmless' END,
        p.pronargs = 1 AND EXISTS (SELECT FROM pg_type t WHERE t.oid = p.proargtypes[0] AND t.typtype = 'c'),
        CASE WHEN l.lanname IN ('sql', 'plpgsql') THEN p.prosrc END
      FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang WHERE p.oid >= 16384 AND %s
      UNION ALL SELECT typname, 'type', false, NULL FROM pg_type WHERE typname = 'text' AND oid >= 16384\
      """
          .formatted(LASTING);

  /** The use and name of something, then those of what it uses. */
  public static final String LINKS =
      """
      WITH owner (classid, objid, use, name, passes) AS (
        SELECT 'pg_rewrite'::regclass, r.oid, u.use, c.relname, u.passes FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class,
          (VALUES ('M', 'M'), ('W', 'W')) u (use, passes) WHERE r.oid >= 16384 AND (u.use = 'W' OR r.ev_type = '1' AND c.relkind = 'v')
        UNION ALL SELECT 'pg_policy'::regclass, p.oid, 'M', c.relname, 'M' FROM pg_policy p JOIN pg_class c ON c.oid = p.polrelid
        UNION ALL SELECT 'pg_proc'::regclass, oid, 'C', proname, 'W' FROM pg_proc WHERE oid >= 16384),
      suspect AS (SELECT p.oid, p.proname FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
        WHERE p.oid >= 16384 AND (l.lanname NOT IN ('c', 'internal') OR p.provolatile = 'v' OR p.prokind = 'a')),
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
        UNION ALL SELECT 'M', typname, conbin::text FROM pg_constraint JOIN pg_type t ON t.oid = contypid WHERE t.oid >= 16384
        UNION ALL SELECT 'C', proname, concat(proargdefaults, CASE WHEN prosrc = '' THEN to_jsonb(p) ->> 'prosqlbody' END)
          FROM pg_proc p WHERE oid >= 16384)
      SELECT 'M', relname, '' FROM remote JOIN pg_class USING (oid)
      UNION SELECT use, name, '' FROM trees WHERE tree ~ ':hasForUpdate true|:commandType [2-9]'
      UNION SELECT use, name, p.proname FROM trees, regexp_matches(tree, ':funcid ([0-9]+)', 'g') called (id)
        JOIN pg_proc p ON p.oid = called.id[1]::oid WHERE p.oid < 16384 AND (p.provolatile = 'v' OR p.proparallel = 'u')\
      """;

  /**
   * * One value that changes with any function, view, rule or policy, and with the newest of the
   * rest.
   */
  public static final String GLANCE =
      versions(
          "SELECT xmin FROM pg_proc p WHERE oid >= 16384 AND " + LASTING,
          "SELECT xmin FROM pg_rewrite",
          "SELECT xmin FROM pg_policy",
          "SELECT xmin FROM pg_event_trigger",
          "SELECT xmin FROM pg_cast",
          "SELECT xmin FROM pg_foreign_table",
          "SELECT xmin FROM pg_operator WHERE oid >= 16384",
          newest("pg_trigger", "x.tgrelid"),
          newest("pg_attrdef", "x.adrelid"),
          newest("pg_constraint", "x.conrelid"));

  /** The same for all that is read, at a cost that grows with the number of tables. */
  public static final String SURVEY =
      """
      WITH temporary AS MATERIALIZED (SELECT oid FROM pg_class WHERE relpersistence = 't')
      """
          + versions(
              lasting("pg_trigger", "tgrelid"),
              lasting("pg_attrdef", "adrelid"),
              lasting("pg_constraint", "conrelid"),
              lasting("pg_inherits", "inhrelid"),
              lasting("pg_index", "indrelid") + " AND indexprs IS NOT NULL",
              lasting("pg_type", "typrelid") + " AND oid >= 16384 AND typtype <> 'b'",
              lasting("pg_depend", "objid")
                  + " AND refclassid = 'pg_type'::regclass AND refobjid = ANY (ARRAY(SELECT oid"
                  + " FROM pg_type WHERE typtype = 'd' AND oid >= 16384))");

  private CatalogQueries() {}

  private static String versions(String... sources) {
    return "SELECT count(*) || ' ' || coalesce(sum(hashint8(xmin::text::bigint)), 0) FROM ("
        + Arrays.stream(sources).collect(joining(") UNION ALL (", "(", ")"))
        + ") versions";
  }

  private static String newest(String catalog, String relation) {
    return "SELECT x.xmin FROM %s x WHERE (SELECT relpersistence FROM pg_class WHERE oid = %s) IS DISTINCT FROM 't' ORDER BY x.oid DESC LIMIT %d"
        .formatted(catalog, relation, NEWEST);
  }

  private static String lasting(String catalog, String relation) {
    return "SELECT xmin FROM %s WHERE %s NOT IN (TABLE temporary)".formatted(catalog, relation);
  }

  /**
   * The use, name and text of each definition that calls a stateful built-in function. PostgreSQL
   * records no dependency on those, so the stored trees are searched. Only what is found is
   * printed, since printing takes locks.
   */
  public static String definitions(int majorVersion) {
    return """
    WITH stateful AS MATERIALIZED (SELECT oid, proname FROM pg_proc WHERE oid < 16384 AND proname IN (%1$s)),
    calls AS MATERIALIZED (SELECT ':funcid (' || string_agg(oid::text, '|') || ') ' AS pattern FROM stateful)
    SELECT CASE WHEN r.ev_type = '1' AND c.relkind = 'v' THEN 'M' ELSE 'W' END, c.relname, pg_get_ruledef(r.oid)
      FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
      WHERE r.oid >= 16384 AND c.relpersistence <> 't' AND r.ev_action::text || r.ev_qual::text ~ (TABLE calls)
    UNION ALL SELECT 'M', c.relname, concat_ws(' ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
      FROM pg_policy JOIN pg_class c ON c.oid = polrelid WHERE c.relpersistence <> 't' AND concat(polqual, polwithcheck) ~ (TABLE calls)
    UNION ALL SELECT 'W', c.relname, pg_get_expr(adbin, adrelid)
      FROM pg_attrdef JOIN pg_class c ON c.oid = adrelid WHERE c.relpersistence <> 't' AND adbin::text ~ (TABLE calls)
    UNION ALL SELECT 'W', c.relname, pg_get_triggerdef(t.oid)
      FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid WHERE c.relpersistence <> 't' AND tgqual::text ~ (TABLE calls)
    UNION ALL SELECT CASE WHEN contypid = 0 THEN 'W' ELSE 'M' END, coalesce(c.relname, t.typname), pg_get_constraintdef(k.oid)
      FROM pg_constraint k LEFT JOIN pg_class c ON c.oid = conrelid LEFT JOIN pg_type t ON t.oid = contypid
      WHERE c.relpersistence IS DISTINCT FROM 't' AND conbin::text ~ (TABLE calls)
    UNION ALL SELECT 'M', typname, typdefault FROM pg_type WHERE typtype = 'd' AND typdefaultbin::text ~ (TABLE calls)
    UNION ALL SELECT 'C', proname, concat_ws(' ', pg_get_function_arguments(p.oid), %2$s)
      FROM pg_proc p WHERE p.oid >= 16384 AND %4$s AND concat(proargdefaults, %3$s) ~ (TABLE calls)
    UNION ALL SELECT 'M', oprname, s.proname || '(x)' FROM pg_operator JOIN stateful s ON s.oid = oprcode
    UNION ALL SELECT 'C', p.proname, s.proname || '(x)' FROM pg_aggregate JOIN stateful s ON s.oid IN (aggtransfn, aggfinalfn)
      JOIN pg_proc p ON p.oid = aggfnoid\
    """
        .formatted(
            Code.statefulBuiltIns().stream().sorted().map(Quoting::text).collect(joining(",")),
            majorVersion >= 14 ? "pg_get_function_sqlbody(p.oid)" : "NULL",
            majorVersion >= 14 ? "prosqlbody" : "NULL",
            LASTING);
  }
}
