-- Migration 5, the class SplitRevisions, has moved these documents to config_part.
ALTER TABLE revision DROP COLUMN IF EXISTS document;
DELETE FROM setting WHERE name = 'console';
DROP TABLE IF EXISTS pool;
DROP TABLE IF EXISTS sample;
DROP TABLE IF EXISTS api_token;
