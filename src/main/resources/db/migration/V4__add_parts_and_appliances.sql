-- H2 commits each of these by itself, so each can run again after a crash.
-- ../postgresql has the same tables, with what each is for.

CREATE TABLE IF NOT EXISTS config_part (
  id         VARCHAR(36) PRIMARY KEY,
  pool       VARCHAR(255) NOT NULL,
  part       VARCHAR(255) NOT NULL,
  added_in   BIGINT NOT NULL,
  removed_in BIGINT,
  document   CHARACTER VARYING NOT NULL
);
CREATE INDEX IF NOT EXISTS config_part_by_name ON config_part (pool, part);
CREATE INDEX IF NOT EXISTS config_part_by_end ON config_part (removed_in);

CREATE TABLE IF NOT EXISTS appliance (
  name     VARCHAR(255) PRIMARY KEY,
  document CHARACTER VARYING NOT NULL,
  beats    BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS chart_minute (
  id        VARCHAR(300) PRIMARY KEY,
  appliance VARCHAR(255) NOT NULL,
  taken_at  BIGINT NOT NULL,
  document  CHARACTER VARYING NOT NULL,
  spread    CHARACTER VARYING
);

MERGE INTO chart_minute (id, appliance, taken_at, document) KEY (id)
  SELECT taken_at || ' ', '', taken_at, document FROM sample;

ALTER TABLE login ADD COLUMN IF NOT EXISTS attributes CHARACTER VARYING;
ALTER TABLE event ADD COLUMN IF NOT EXISTS appliance VARCHAR(255);

CREATE SEQUENCE IF NOT EXISTS event_ids;
ALTER SEQUENCE event_ids RESTART WITH (SELECT coalesce(max(id), 0) + 1 FROM event);
