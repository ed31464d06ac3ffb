-- What a trusted tommy.yaml guarded, so that an edit which removes a guard is noticed. Older rows have neither.
-- `folder` is the file's, from the top of the project. `guards` is a comma list of keys.
ALTER TABLE trusted_configs ADD COLUMN folder TEXT;
ALTER TABLE trusted_configs ADD COLUMN guards TEXT NOT NULL DEFAULT '';
