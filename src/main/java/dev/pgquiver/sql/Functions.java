package dev.pgquiver.sql;

import java.util.Arrays;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The built-in functions that the lexer knows. Any other is assumed to write and to leave state.
 */
final class Functions {
  /** Keywords and types that can stand before a parenthesis, and functions that only read. */
  private static final Set<String> READING =
      words(
          """
          select from where and or not in any all some exists values as on using join over filter group by having case when
          then else between like ilike is distinct union intersect except lateral array row cast limit offset set returning
          conflict to explain key unique check default materialized rollup cube sets grouping window zone if elsif return
          varchar char character varying numeric decimal timestamp timestamptz time interval bit float text int4 int8 date
          coalesce nullif greatest least extract position substring substr trim btrim ltrim rtrim overlay count sum avg min
          max bool_and bool_or every array_agg string_agg json_agg jsonb_agg json_object_agg jsonb_object_agg stddev variance
          percentile_cont percentile_disc mode row_number rank dense_rank ntile lag lead first_value last_value abs ceil
          ceiling floor round trunc mod power sqrt exp ln log sign random random_normal pi lower upper initcap length
          char_length octet_length concat concat_ws left right lpad rpad repeat replace reverse split_part strpos starts_with
          translate format md5 sha256 encode decode chr ascii quote_ident quote_literal regexp_replace regexp_match
          regexp_matches regexp_split_to_array string_to_array array_to_string array_length array_position array_append
          array_remove array_cat cardinality unnest generate_series generate_subscripts now clock_timestamp
          statement_timestamp transaction_timestamp current_timestamp age date_trunc date_part date_bin make_date
          make_interval timezone to_char to_date to_timestamp to_number to_json to_jsonb row_to_json json_build_object
          jsonb_build_object json_build_array jsonb_build_array jsonb_set jsonb_each jsonb_each_text json_array_elements
          jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_extract_path jsonb_extract_path_text
          jsonb_typeof jsonb_path_query jsonb_to_recordset json_to_recordset to_tsvector to_tsquery plainto_tsquery
          websearch_to_tsquery ts_rank gen_random_uuid uuidv7 version current_setting current_database current_schema
          current_schemas format_type pg_typeof to_regclass to_regtype obj_description col_description pg_get_expr
          pg_get_constraintdef pg_get_indexdef pg_table_is_visible pg_backend_pid pg_is_in_recovery pg_sleep
          inet_server_port inet_server_addr\
          """);

  /** These need the primary, but leave nothing in the session that the pooler could carry. */
  private static final Set<String> WRITING =
      words(
          """
          nextval setval txid_current pg_current_xact_id pg_advisory_xact_lock pg_advisory_xact_lock_shared
          pg_try_advisory_xact_lock pg_try_advisory_xact_lock_shared pg_current_wal_lsn pg_export_snapshot\
          """);

  private Functions() {}

  private static Set<String> words(String list) {
    return Set.copyOf(Arrays.asList(list.split("\\s+")));
  }

  static @Nullable Effect effectOf(String name) {
    return switch (name) {
      case "pg_advisory_lock",
          "pg_advisory_lock_shared",
          "pg_try_advisory_lock",
          "pg_try_advisory_lock_shared" ->
          Effect.HOLDS;
      case "pg_advisory_unlock", "pg_advisory_unlock_shared", "pg_advisory_unlock_all" ->
          Effect.RELEASES;
      case "pg_notify" -> Effect.NOTIFIES;
      case "pg_listening_channels" -> Effect.READS_CHANNELS;
      case "lastval", "currval" -> Effect.READS_SEQUENCES;
      case "setseed" -> Effect.SEEDS_RANDOM;
      default -> null;
    };
  }

  static boolean isKnown(String name) {
    return READING.contains(name) || WRITING.contains(name);
  }

  static boolean onlyReads(String name) {
    return READING.contains(name);
  }
}
