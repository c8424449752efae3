groups:
  - name: pgquiver
    rules:
      - alert: PgquiverDown
        expr: up{job="pgquiver"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
      - alert: PgquiverNoPrimary
        expr: pgquiver_pool_writable == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "Pool {{ $labels.pool }} has no primary, or two."
      - alert: PgquiverClientsWaiting
        expr: pgquiver_longest_wait_seconds > 1 and pgquiver_pool_paused == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Clients of {{ $labels.pool }} wait over a second for a server. Look for idle transactions, or raise its size."
      - alert: PgquiverLeftPaused
        expr: pgquiver_pool_paused == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} is still paused."
      - alert: PgquiverBackendDown
        expr: pgquiver_backend_up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Backend {{ $labels.backend }} of {{ $labels.pool }} does not answer."
      - alert: PgquiverBackendUnknown
        expr: pgquiver_problems{kind="backend_unknown"} > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "A backend of {{ $labels.pool }} cannot be checked."
      - alert: PgquiverServerRefusesLogins
        expr: pgquiver_problems{kind="server_login"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "A server of {{ $labels.pool }} refuses a login. The overview says whose, and why."
      - alert: PgquiverAuthQueryFails
        expr: pgquiver_problems{kind="auth_query"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The auth query of {{ $labels.pool }} fails, so only listed users can log in."
      - alert: PgquiverPrimaryReadOnly
        expr: pgquiver_problems{kind="read_only"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The primary of {{ $labels.pool }} is read-only."
      - alert: PgquiverHighErrorRate
        expr: pgquiver_problems{kind="error_rate"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "At least a tenth of the queries in {{ $labels.pool }} fail."
      - alert: PgquiverLockWaits
        expr: pgquiver_problems{kind="lock_wait"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Sessions of {{ $labels.pool }} wait for locks. The overview leads to the blocker."
      - alert: PgquiverConfigRejected
        expr: pgquiver_problems{kind="config_file"} > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The configuration file of {{ $labels.instance }} is not in force."
      - alert: PgquiverStoreFailed
        expr: pgquiver_problems{kind="store"} > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store or its data directory."
      - alert: PgquiverApplianceSilent
        expr: pgquiver_problems{kind=~"appliance_silent|appliance_behind"} > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is out of step with its fleet: {{ $labels.kind }}."
      - alert: PgquiverLoginsFail
        expr: rate(pgquiver_login_failures_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Logins keep failing ({{ $labels.reason }}) at {{ $labels.instance }} {{ $labels.pool }}. The Events page says whose."
      - alert: PgquiverReplicaLagging
        expr: pgquiver_backend_lag_seconds > 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Replica {{ $labels.backend }} of {{ $labels.pool }} is over ten seconds behind."
      - alert: PgquiverMostlyPinned
        expr: pgquiver_pinned_sessions / pgquiver_pool_size > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Pinned sessions hold over half of {{ $labels.pool }}. The Sessions page says why."
      - alert: PgquiverPoolerErrors
        expr: rate(pgquiver_errors_total{source="pooler"}[5m]) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Clients of {{ $labels.pool }} hit limits or lose servers."
      - alert: PgquiverShortOfMemory
        expr: pgquiver_memory_used_bytes / pgquiver_memory_budget_bytes > 0.75 or increase(pgquiver_memory_evictions_total[10m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Sessions of {{ $labels.instance }} wait for memory, or are ended for it."
      - alert: PgquiverLossyLink
        expr: rate(pgquiver_quic_lost_packets_total[5m]) / rate(pgquiver_quic_sent_packets_total[5m]) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over 5% of QUIC packets are lost."
      - alert: PgquiverCertificateExpiring
        expr: pgquiver_certificate_expiry_seconds - time() < 14 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within two weeks."
