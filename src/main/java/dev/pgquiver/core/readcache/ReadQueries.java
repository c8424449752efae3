package dev.pgquiver.core.readcache;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.sql.Quoting;
import java.util.stream.Stream;

/**
 * The catalog queries behind the read cache. Any role can run them, with pg_catalog as the search
 * path.
 */
public final class ReadQueries {
  /**
   * The stable built-in functions whose result depends only on their arguments, on settings and on
   * the catalog.
   */
  private static final String STEADY =
      "^(to_(char|date|timestamp|number|jsonb?|tsvector|tsquery)|date_(trunc|part)|extract|timezone|overlaps"
          + "|make_timestamptz|generate_series|concat(_ws)?|format|length|numeric|money|convert_(to|from)"
          + "|quote_(literal|nullable)|array_to_(string|json)|row_to_json|jsonb?_(build_\\w+|agg|object_agg|to_tsvector)"
          + "|(plain|phrase|websearch_)to_tsquery|ts_headline|enum_\\w+|current_(setting|database|user)|session_user"
          + "|pg_has_role|pg_typeof)$";

  private ReadQueries() {}

  /**
   * The publication, and the tables that it names. Unlike pg_publication_tables, this takes no
   * lock.
   */
  private static String published(String publication, int majorVersion) {
    return """
    WITH RECURSIVE pub AS (SELECT xmin, * FROM pg_publication WHERE pubname = %s),
    listed (oid) AS (
      SELECT c.oid FROM pg_class c, pub WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence = 'p'
        AND (puballtables OR c.oid IN (SELECT prrelid FROM pg_publication_rel WHERE prpubid = pub.oid)%s)
      UNION SELECT c.oid FROM listed JOIN pg_inherits ON inhparent = listed.oid JOIN pg_class c ON c.oid = inhrelid
        WHERE relispartition AND relkind IN ('r', 'p') AND relpersistence = 'p')
    """
        .formatted(
            Quoting.text(publication),
            majorVersion < 15
                ? ""
                : " OR relnamespace IN (SELECT pnnspid FROM pg_publication_namespace WHERE pnpubid"
                    + " = pub.oid)");
  }

  /**
   * An expression whose value changes with any definition or privilege that a cached result can
   * rest on.
   */
  public static String version(String publication, int majorVersion) {
    return "("
        + published(publication, majorVersion)
        + """
        , watched AS (TABLE listed UNION SELECT oid FROM pg_class
          WHERE oid >= 16384 AND relkind IN ('v', 'p', 'c') AND relpersistence <> 't'),
        lasting AS (SELECT xmin, oid FROM pg_namespace WHERE nspname !~ '^pg_(toast_)?temp_')
        SELECT coalesce(sum(hashtextextended(version, 0)), 0)::text FROM (
          SELECT concat(oid, relname, relnamespace) FROM pg_class WHERE relkind NOT IN ('i', 'I', 't') AND relpersistence <> 't'
          UNION ALL SELECT concat(oid, xmin) FROM pg_class WHERE oid IN (TABLE watched)
          UNION ALL SELECT xmin::text FROM pg_attribute WHERE attrelid IN (TABLE watched) AND attnum > 0
          UNION ALL SELECT xmin::text FROM pg_proc WHERE pronamespace IN (SELECT oid FROM lasting)
          UNION ALL SELECT xmin::text FROM pg_rewrite WHERE ev_class IN (TABLE watched)
          UNION ALL SELECT xmin::text FROM pg_type WHERE oid >= 16384 AND typrelid = 0 AND typelem = 0
          UNION ALL SELECT xmin::text FROM pg_operator WHERE oid >= 16384
          UNION ALL SELECT concat(oid, rolname, rolsuper, rolinherit, rolcanlogin, rolbypassrls) FROM pg_roles
          UNION ALL SELECT concat(datdba, datacl) FROM pg_database WHERE datname = current_database()
          UNION ALL SELECT xmin::text FROM lasting UNION ALL SELECT xmin::text FROM pub
        """
        + Stream.of(
                "policy",
                "auth_members",
                "inherits",
                "cast",
                "enum",
                "publication_rel",
                "ts_config",
                "ts_config_map",
                "ts_dict")
            .map(catalog -> " UNION ALL SELECT xmin::text FROM pg_" + catalog)
            .collect(joining())
        + (majorVersion < 15 ? "" : " UNION ALL SELECT xmin::text FROM pg_publication_namespace")
        + ") versions (version))";
  }

  /**
   * The rows of a {@link ReadMap}: a kind, a name, and up to three details. PL/pgSQL and composite
   * types turn a text into a time without a cast to tell, and that text may be "now".
   */
  public static String map(String publication, int majorVersion) {
    return published(publication, majorVersion)
        + """
        SELECT 'version', '', %1$s, '', ''
        UNION ALL SELECT 'publication', pubname::text, concat_ws(', ', CASE WHEN NOT pubinsert THEN 'insert' END,
          CASE WHEN NOT pubupdate THEN 'update' END, CASE WHEN NOT pubdelete THEN 'delete' END,
          CASE WHEN NOT pubtruncate THEN 'truncate' END), '', '' FROM pub
        UNION ALL SELECT 'table', relname, c.oid::text, c.oid::regclass::text, concat_ws(' ',
            CASE WHEN c.oid IN (TABLE listed) THEN 'listed' END,
            CASE WHEN relkind = 'p' THEN 'partitioned' END,
            CASE WHEN c.oid < 16384 OR relkind NOT IN ('r', 'p') OR relpersistence <> 'p' THEN 'unfit' END,
            CASE WHEN relispartition AND (SELECT pubviaroot FROM pub) THEN 'via_root' END,
            CASE WHEN c.oid IN (SELECT prrelid FROM pg_publication_rel r JOIN pub ON pub.oid = prpubid
              WHERE jsonb_strip_nulls(to_jsonb(r)) ?| '{prqual,prattrs}' OR to_jsonb(r) @> '{"prexcept": true}') THEN 'filtered' END,
            CASE WHEN relkind = 'r' AND relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid
              AND (indisreplident OR indisprimary AND indimmediate AND relreplident = 'd')) THEN 'keyless' END)
          FROM pg_class c WHERE relpersistence <> 't' AND (relkind IN ('r', 'p', 'm', 'f', 'S') OR relkind = 'v' AND c.oid < 16384)
        UNION ALL SELECT 'child', '', inhparent::text, inhrelid::text, '' FROM pg_inherits
        UNION ALL SELECT 'relation', relname, pg_get_viewdef(oid), '', '' FROM pg_class
          WHERE relkind = 'v' AND oid >= 16384 AND relpersistence <> 't'
        UNION ALL SELECT 'relation', relname, pg_get_expr(polqual, polrelid), '', '' FROM pg_policy
          JOIN pg_class c ON c.oid = polrelid WHERE relrowsecurity AND polcmd IN ('r', '*') AND polqual IS NOT NULL AND relpersistence <> 't'
        UNION ALL SELECT CASE WHEN bool_or(provolatile = 'v') THEN 'acting' ELSE 'varying' END, proname, '', '', ''
          FROM pg_proc WHERE oid < 16384 AND provolatile <> 'i' AND (proname !~ %2$s OR provolatile = 'v' AND proname <> 'timezone') GROUP BY proname
        UNION ALL SELECT 'function', proname, CASE
            WHEN prokind IN ('a', 'w') THEN coalesce((SELECT string_agg(quote_ident(f.proname) || '()', ' ') FROM pg_aggregate
              JOIN pg_proc f ON f.oid IN (aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn, aggmfinalfn) WHERE aggfnoid = p.oid), 'EXECUTE')
            WHEN provolatile = 'v' OR provolatile = 's' AND lanname IN ('c', 'internal') THEN 'EXECUTE'
            WHEN lanname IN ('c', 'internal') THEN ''
            WHEN lanname NOT IN ('sql', 'plpgsql') THEN 'EXECUTE'
            ELSE concat(CASE WHEN prosrc = '' THEN %3$s ELSE prosrc END, E'\\n; ', pg_get_expr(proargdefaults, 0),
              CASE WHEN lanname = 'plpgsql' THEN '; current_date' END) END, '', ''
          FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid >= 16384 AND prokind <> 'p'
        UNION ALL SELECT 'operator', oprname, quote_ident(proname) || '()', '', '' FROM pg_operator o
          JOIN pg_proc p ON p.oid = oprcode WHERE o.oid >= 16384 AND NOT (provolatile = 'i' AND probin IS NOT NULL)
        UNION ALL SELECT 'cast', '', quote_ident(proname) || '()', '', '' FROM pg_cast k
          JOIN pg_proc p ON p.oid = castfunc WHERE k.oid >= 16384 AND NOT (provolatile = 'i' AND probin IS NOT NULL)
        UNION ALL SELECT CASE typtype WHEN 'c' THEN 'row' ELSE 'type' END, typname, '', '', '' FROM pg_type WHERE typtype IN ('d', 'c', 'r', 'm') AND oid >= 16384 OR oid < 16384 AND typname ~ '^reg'
        """
            .formatted(
                version(publication, majorVersion),
                Quoting.text(STEADY),
                majorVersion < 14 ? "''" : "pg_get_function_sqlbody(p.oid)");
  }
}
