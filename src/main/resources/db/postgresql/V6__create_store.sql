-- The store of a fleet. ../migration leads an H2 store to the same tables, under the same number.

-- The version of the store, the admin's password, the authority and the controls, all encrypted.
CREATE TABLE setting (
  name    VARCHAR(255) PRIMARY KEY,
  content TEXT NOT NULL
);

-- changes is a JSON array.
CREATE TABLE revision (
  id      BIGINT PRIMARY KEY,
  author  VARCHAR(255) NOT NULL,
  made_at TIMESTAMP(6) WITH TIME ZONE NOT NULL,
  summary TEXT NOT NULL,
  changes TEXT NOT NULL
);

-- A pool, a group of its users, or all that is in no pool, as encrypted JSON. It belongs to the
-- revisions from added_in up to, and without, removed_in.
CREATE TABLE config_part (
  id         VARCHAR(36) PRIMARY KEY,
  pool       VARCHAR(255) NOT NULL,
  part       VARCHAR(255) NOT NULL,
  added_in   BIGINT NOT NULL,
  removed_in BIGINT,
  document   TEXT NOT NULL
);
CREATE INDEX config_part_by_name ON config_part (pool, part);
CREATE INDEX config_part_by_end ON config_part (removed_in);

-- The verifier is encrypted.
CREATE TABLE account (
  name     VARCHAR(255) PRIMARY KEY,
  role     VARCHAR(16) NOT NULL,
  verifier TEXT NOT NULL
);

-- pools is a JSON array, which is empty for all.
CREATE TABLE token (
  hash       VARCHAR(64) PRIMARY KEY,
  id         VARCHAR(32) NOT NULL UNIQUE,
  name       VARCHAR(255) NOT NULL,
  role       VARCHAR(16) NOT NULL,
  pools      TEXT NOT NULL,
  made_at    TIMESTAMP(6) WITH TIME ZONE NOT NULL,
  expires_at TIMESTAMP(6) WITH TIME ZONE
);

CREATE TABLE token_use (
  hash    VARCHAR(64) PRIMARY KEY,
  used_at TIMESTAMP(6) WITH TIME ZONE NOT NULL
);

-- Browsers' sessions, by the hash of each one's cookie. The actor is JSON, or empty before a
-- login. The other attributes are encrypted.
CREATE TABLE login (
  hash       VARCHAR(64) PRIMARY KEY,
  actor      TEXT NOT NULL,
  seen_at    TIMESTAMP(6) WITH TIME ZONE NOT NULL,
  attributes TEXT
);

-- by_operator marks what an operator was allowed to do. Those rows have a limit of their own.
CREATE SEQUENCE event_ids;
CREATE TABLE event (
  id          BIGINT PRIMARY KEY,
  by_operator BOOLEAN NOT NULL,
  first_at    TIMESTAMP(6) WITH TIME ZONE NOT NULL,
  last_at     TIMESTAMP(6) WITH TIME ZONE NOT NULL,
  repeats     BIGINT NOT NULL,
  actor       VARCHAR(255) NOT NULL,
  address     VARCHAR(255),
  action      VARCHAR(255) NOT NULL,
  pool        VARCHAR(255),
  target      VARCHAR(255) NOT NULL,
  outcome     VARCHAR(16) NOT NULL,
  detail      VARCHAR(1000),
  appliance   VARCHAR(255)
);

-- One minute of one appliance's charts, and how its queries' durations were spread, as JSON.
CREATE TABLE chart_minute (
  id        VARCHAR(300) PRIMARY KEY,
  appliance VARCHAR(255) NOT NULL,
  taken_at  BIGINT NOT NULL,
  document  TEXT NOT NULL,
  spread    TEXT
);

-- Each appliance raises its beats every second, which shows the others that it lives.
CREATE TABLE appliance (
  name     VARCHAR(255) PRIMARY KEY,
  document TEXT NOT NULL,
  beats    BIGINT NOT NULL
);
