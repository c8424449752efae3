-- It is not known who made the tokens that exist already.
ALTER TABLE token ADD COLUMN IF NOT EXISTS made_by VARCHAR(255);
