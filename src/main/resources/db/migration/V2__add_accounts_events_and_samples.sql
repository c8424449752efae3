-- H2 commits each of these by itself, so each can run again after a crash.

-- The verifier is encrypted.
CREATE TABLE IF NOT EXISTS account (
  name     VARCHAR(255) PRIMARY KEY,
  role     VARCHAR(16) NOT NULL,
  verifier CHARACTER VARYING NOT NULL
);

-- pools is a JSON array, which is empty for the whole appliance.
CREATE TABLE IF NOT EXISTS token (
  hash       VARCHAR(64) PRIMARY KEY,
  id         VARCHAR(32) NOT NULL UNIQUE,
  name       VARCHAR(255) NOT NULL,
  role       VARCHAR(16) NOT NULL,
  pools      CHARACTER VARYING NOT NULL,
  made_at    TIMESTAMP(6) WITH TIME ZONE NOT NULL,
  expires_at TIMESTAMP(6) WITH TIME ZONE
);

MERGE INTO token (hash, id, name, role, pools, made_at) KEY (hash)
  SELECT hash, id, name, CASE WHEN read_only THEN 'VIEWER' ELSE 'ADMIN' END, '[]', made_at FROM api_token;

-- Emptied rather than dropped, so that the statement above can run again.
DELETE FROM api_token;

-- Apart from token, since those that the configuration declares have no row there.
CREATE TABLE IF NOT EXISTS token_use (
  hash    VARCHAR(64) PRIMARY KEY,
  used_at TIMESTAMP(6) WITH TIME ZONE NOT NULL
);

-- by_operator marks what an operator was allowed to do. Those rows have a limit of their own.
CREATE TABLE IF NOT EXISTS event (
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
  detail      VARCHAR(1000)
);

-- One minute of the overview's charts, as JSON, by its Unix time.
CREATE TABLE IF NOT EXISTS sample (
  taken_at BIGINT PRIMARY KEY,
  document CHARACTER VARYING NOT NULL
);
