# PostgreSQL, the appliance and an edge:
#   export DB_PASSWORD=... ADMIN_PASSWORD=...
#   docker compose -f config/compose.yml up --build
#   psql "postgresql://app:$DB_PASSWORD@127.0.0.1:5433/shop"
name: pgquiver
services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: app
      POSTGRES_PASSWORD: ${DB_PASSWORD:?set DB_PASSWORD}
      POSTGRES_DB: shop
    volumes: ["postgres:/var/lib/postgresql"]
  appliance:
    build: ..
    environment:
      PGQUIVER_DATABASE_URL: postgres://app:${DB_PASSWORD}@postgres:5432/shop
      PGQUIVER_ADMIN_PASSWORD: ${ADMIN_PASSWORD:?set ADMIN_PASSWORD}
      PGQUIVER_HOSTNAMES: localhost,appliance
    ports: ["127.0.0.1:6432:6432", "127.0.0.1:6433:6433/udp", "127.0.0.1:8080:8080"]
    volumes: ["data:/data"]
    mem_limit: 1g
    stop_grace_period: 30s
    depends_on: [postgres]
  edge:
    build: ..
    command: [edge, --server, "appliance:6433", --ca, /data/tls/ca.crt, --listen, "0.0.0.0:5433"]
    ports: ["127.0.0.1:5433:5433"]
    # A real edge gets a copy of ca.crt alone.
    volumes: ["data:/data:ro"]
    mem_limit: 256m
    depends_on:
      appliance: {condition: service_healthy}
volumes:
  postgres:
  data:
