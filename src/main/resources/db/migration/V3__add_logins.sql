-- Browsers' logins, by the hash of each one's cookie. The actor is JSON.
CREATE TABLE IF NOT EXISTS login (
  hash    VARCHAR(64) PRIMARY KEY,
  actor   CHARACTER VARYING NOT NULL,
  seen_at TIMESTAMP(6) WITH TIME ZONE NOT NULL
);
