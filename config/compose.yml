# PostgreSQL, a fleet of two appliances, and an edge:
#   export DB_PASSWORD=... ADMIN_PASSWORD=... SECRET_KEY=$(openssl rand -base64 32)    # keep the key
#   docker compose -f config/compose.yml up --build
#   psql "postgresql://app:$DB_PASSWORD@127.0.0.1:5433/shop"
# Both appliances are managed at http://127.0.0.1:8080, or at 8081.
name: pgquiver
x-settings: &settings
  PGQUIVER_STORE_URL: postgres://app:${DB_PASSWORD}@postgres:5432/postgres
  PGQUIVER_SECRET_KEY: ${SECRET_KEY:?set SECRET_KEY}
  PGQUIVER_DATABASE_URL: postgres://app:${DB_PASSWORD}@postgres:5432/shop
  PGQUIVER_ADMIN_PASSWORD: ${ADMIN_PASSWORD:?set ADMIN_PASSWORD}
  PGQUIVER_HOSTNAMES: localhost,one,two
x-appliance: &appliance
  build: ..
  mem_limit: 1g
  stop_grace_period: 30s
  depends_on:
    postgres: {condition: service_healthy}
services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: app
      POSTGRES_PASSWORD: ${DB_PASSWORD:?set DB_PASSWORD}
      POSTGRES_DB: shop
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 60
  one:
    <<: *appliance
    environment: {<<: *settings, PGQUIVER_NAME: one, PGQUIVER_ADVERTISED_HOST: one}
    ports: ["127.0.0.1:6432:6432", "127.0.0.1:6433:6433/udp", "127.0.0.1:8080:8080"]
    volumes: ["one:/data"]
  two:
    <<: *appliance
    environment: {<<: *settings, PGQUIVER_NAME: two, PGQUIVER_ADVERTISED_HOST: two}
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["two:/data"]
  edge:
    build: {context: .., target: edge}
    command: [--server, "one:6433", --server, "two:6433", --ca, /data/tls/ca.crt, --listen, "0.0.0.0:5433"]
    ports: ["127.0.0.1:5433:5433"]
    # A real edge gets a copy of ca.crt alone.
    volumes: ["one:/data:ro"]
    mem_limit: 256m
    # At its first start, an appliance is healthy a moment before it has made ca.crt.
    restart: on-failure
    depends_on:
      one: {condition: service_healthy}
      two: {condition: service_started}
volumes:
  postgres:
  one:
  two:
