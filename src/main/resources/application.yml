# The built-in defaults. config/application.yml shows what an operator may want to change.
pgquiver:
  data-dir: ./data
  listen-host: 127.0.0.1

server:
  address: ${pgquiver.listen-host}
  shutdown: immediate
  servlet.session:
    timeout: 8h
    tracking-modes: cookie
    cookie: { name: PGQUIVER_SESSION, same-site: lax }
  tomcat:
    threads: { max: 64, min-spare: 2 }
    max-connections: 1000
    connection-timeout: 15s
    max-http-form-post-size: 4MB

spring:
  application.name: pgquiver
  main: { banner-mode: "off", log-startup-info: false }
  jpa:
    open-in-view: false
    hibernate.ddl-auto: none
  mvc.formcontent.filter.enabled: false
  servlet.multipart: { max-file-size: 4MB, max-request-size: 4MB, file-size-threshold: 4MB }
  web.resources.cache.cachecontrol.no-cache: true

management:
  endpoints.web.exposure.include: health, info, metrics, prometheus
  endpoint.health:
    probes.enabled: true
    show-details: when-authorized
    group.readiness.include: readinessState, ports
  metrics.enable: { http: false, spring: false }

springdoc:
  paths-to-match: /api/**
  swagger-ui: { path: /api-docs, disable-swagger-default-url: true, validator-url: none }

logging.level:
  root: warn
  dev.pgquiver: info
  # A failed start is reported in one line by the command itself.
  org.springframework.boot.SpringApplication: "off"
  org.springframework.boot.diagnostics: "off"
  org.springframework.boot.web.server.servlet.context: error
  org.springframework.boot.tomcat: "off"
  org.springframework.context.support.DefaultLifecycleProcessor: error
  org.springframework.security.config: error
  org.springframework.web.servlet.mvc: error
  org.springframework.web.servlet.PageNotFound: error
  org.springdoc: error
  org.flywaydb: error
  org.hibernate: "off"
  com.zaxxer.hikari: "off"
  org.apache.coyote: error
