package dev.pgquiver.core.sql;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * What PostgreSQL's own functions, and dblink's, do to a session, which its catalog does not say.
 */
final class BuiltIns {
  static final String SET_CONFIG = "set_config";

  static final String CURRENT_SETTING = "current_setting";
  static final String BACKEND_PID = "pg_backend_pid";
  private static final Map<String, Effects> BY_NAME = new HashMap<>();
  private static final long[] HASHES;

  static {
    // Their effects depend on their arguments, or on where they stand.
    put(Effects.NONE, SET_CONFIG + " " + CURRENT_SETTING + " " + BACKEND_PID);
    put(
        Effects.of(Effect.LOCKS),
        "pg_advisory_lock pg_advisory_lock_shared pg_try_advisory_lock"
            + " pg_try_advisory_lock_shared");
    put(
        Effects.of(Effect.RELEASES),
        "pg_advisory_unlock pg_advisory_unlock_shared pg_advisory_unlock_all"
            + " pg_drop_replication_slot");
    put(
        Effects.of(Effect.SLOTS),
        "pg_create_logical_replication_slot pg_create_physical_replication_slot"
            + " pg_copy_logical_replication_slot pg_copy_physical_replication_slot");
    put(Effects.of(Effect.NOTIFIES), "pg_notify");
    put(Effects.of(Effect.READS_CHANNELS), "pg_listening_channels");
    // What setval leaves of lastval and currval depends on what they were before.
    put(Effects.of(Effect.READS_SEQUENCES), "lastval currval setval");
    put(Effects.of(Effect.SEEDS_RANDOM), "setseed");
    put(
        Effects.of(Effect.BINDS_CONNECTION),
        "pg_backup_start pg_start_backup pg_replication_origin_session_setup dblink_connect"
            + " dblink_connect_u");
    // These run a query that they are given as text, or read what they are given by name.
    put(
        Effects.OPAQUE.plus(Effects.of(Effect.RUNS_TEXT)),
        "query_to_xml query_to_xmlschema query_to_xml_and_xmlschema ts_stat ts_rewrite");
    put(
        Effects.OPAQUE,
        "table_to_xml table_to_xml_and_xmlschema schema_to_xml schema_to_xml_and_xmlschema"
            + " database_to_xml database_to_xml_and_xmlschema");
    HASHES = BY_NAME.keySet().stream().mapToLong(Names::hash).sorted().toArray();
  }

  private BuiltIns() {}

  private static void put(Effects effects, String names) {
    for (String name : names.split(" ")) {
      BY_NAME.put(name, effects);
    }
  }

  static Set<String> names() {
    return BY_NAME.keySet().stream()
        .filter(name -> !name.equals(CURRENT_SETTING))
        .collect(Collectors.toSet());
  }

  /** A string that is only the name of one of these may be put into a call of it. */
  static String asCall(String text) {
    return BY_NAME.containsKey(text) ? text + "(x)" : text;
  }

  static boolean isStateful(long hash) {
    return Arrays.binarySearch(HASHES, hash) >= 0;
  }

  static Effects effectsOf(String name) {
    return BY_NAME.getOrDefault(name, Effects.NONE);
  }
}
