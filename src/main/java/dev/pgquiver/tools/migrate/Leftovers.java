package dev.pgquiver.tools.migrate;

import java.util.LinkedHashMap;
import java.util.Map;

/** Says what becomes of a setting that has no place in pgquiver's configuration document. */
final class Leftovers {
  /** By a pattern for the setting's name. The first that matches counts. */
  private static final Map<String, String> NOT_NEEDED = new LinkedHashMap<>();

  private static final Map<String, String> VARIABLES =
      Map.ofEntries(
          Map.entry("listen_addr", "PGQUIVER_LISTEN_HOST"),
          Map.entry("host", "PGQUIVER_LISTEN_HOST"),
          Map.entry("listen_port", "PGQUIVER_TCP_PORT"),
          Map.entry("port", "PGQUIVER_TCP_PORT"),
          Map.entry("quic_port", "PGQUIVER_QUIC_PORT"),
          Map.entry("client_tls_ca_file", "PGQUIVER_TLS_USER_CA"),
          Map.entry("client_tls_cert_file", "PGQUIVER_TLS_CERTIFICATE"),
          Map.entry("tls_certificate", "PGQUIVER_TLS_CERTIFICATE"),
          Map.entry("client_tls_key_file", "PGQUIVER_TLS_KEY"),
          Map.entry("tls_private_key", "PGQUIVER_TLS_KEY"),
          Map.entry("worker_threads", "PGQUIVER_THREADS"));

  static {
    NOT_NEEDED.put(
        "log_pooler_errors",
        "failed logins and sessions that the pooler ends are always logged, as events");
    NOT_NEEDED.put(
        "syslog.*|logfile|log_.*|verbose|stats_period",
        "logs go to standard output, and statistics to the metrics");
    NOT_NEEDED.put(
        "pidfile|user|job_name|service_name|conffile",
        "run pgquiver under a service manager or in a container");
    NOT_NEEDED.put(
        "ignore_startup_parameters|track_extra_parameters",
        "every startup parameter and setting follows its client");
    NOT_NEEDED.put(
        "server_reset_query|cleanup_server_connections",
        "servers are cleaned when they need it; set strict to wipe after every transaction");
    NOT_NEEDED.put(
        "server_check_.*|healthcheck_timeout|ban_time|server_login_retry|server_fast_close|checkout_failure_limit",
        "health checks with back-off do this");
    NOT_NEEDED.put("dns_.*|resolv_conf", "host names are resolved again every five seconds");
    NOT_NEEDED.put(
        "tcp_.*|so_reuseport|listen_backlog|pkt_buf|sbuf_loopcnt|max_packet_size",
        "sockets and buffers need no tuning");
    NOT_NEEDED.put(
        "server_round_robin|load_balanc.*",
        "reads go to the replica with the least outstanding work");
    NOT_NEEDED.put(
        "enable_prometheus_exporter|prometheus_exporter_port",
        "metrics are at /actuator/prometheus");
    NOT_NEEDED.put(
        "autoreload|validate_config|suspend_timeout|autodb_idle_timeout|cancel_wait_timeout",
        "changes are validated and take effect at once");
    NOT_NEEDED.put("query_parser_max_length", "statements of up to 1 MB are read whole");
    NOT_NEEDED.put(
        "shutdown_timeout",
        "set PGQUIVER_SHUTDOWN_TIMEOUT when starting the appliance, such as 30s");
    NOT_NEEDED.put(
        "client_login_timeout",
        "set PGQUIVER_LIMITS_LOGIN_TIMEOUT when starting the appliance, such as 60s");
    NOT_NEEDED.put("unix_socket_.*", "for a Unix socket, run an edge with --socket");
  }

  private Leftovers() {}

  static Note explain(String key, String value, String where) {
    if (VARIABLES.containsKey(key)) {
      return new Note(
          Note.Kind.ATTENTION,
          where,
          key,
          "set "
              + VARIABLES.get(key)
              + "="
              + (value.equals("*") ? "0.0.0.0" : value)
              + " when starting the appliance");
    }
    return NOT_NEEDED.entrySet().stream()
        .filter(entry -> key.matches(entry.getKey()))
        .findFirst()
        .map(entry -> new Note(Note.Kind.NOT_NEEDED, where, key, entry.getValue()))
        .orElse(
            new Note(
                Note.Kind.UNSUPPORTED,
                where,
                key,
                "pgquiver has no such setting, so it was left out"));
  }
}
