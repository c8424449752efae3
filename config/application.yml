# Read by `serve` when it is started in the directory above this one.
# Each setting can also be a variable: pgquiver.data-dir is PGQUIVER_DATA_DIR.
# docs/configuration.md lists them all.

# pgquiver:
#   data-dir: /var/lib/pgquiver
#   listen-host: 0.0.0.0
#   hostnames: db.example.com, 203.0.113.7
#   https: true
#   name: east

# JSON logs:
# logging.structured.format.console: ecs
