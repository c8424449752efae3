# A job for Prometheus's own configuration, which scrapes each appliance of kubernetes/appliance.yml.
# Make a viewer's token under Team, and mount it at the path below.
scrape_configs:
  - job_name: pgquiver
    metrics_path: /actuator/prometheus
    authorization:
      credentials_file: /etc/prometheus/pgquiver/prometheus
    dns_sd_configs:
      - names: [pgquiver.default.svc.cluster.local]
        type: A
        port: 8080
