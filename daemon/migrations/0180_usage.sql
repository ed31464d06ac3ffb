-- What has been read of each transcript of Claude Code and Codex. It stays when the harness deletes the file.
CREATE TABLE usage_files (
    -- Claude Code's path, or Codex's file name, which stays the same when the file is archived or compressed.
    name     TEXT PRIMARY KEY,
    -- Where the conversation began.
    folder   TEXT NOT NULL,
    -- Whose it is and how far it has been read, in JSON.
    progress TEXT NOT NULL,
    -- Its model calls, in bincode. A report reads all of them, which a row for each would make far slower.
    calls    BLOB NOT NULL
) STRICT;

CREATE INDEX usage_files_by_folder ON usage_files (folder);

-- The latest reading of each window of a subscription, in JSON.
CREATE TABLE quota_windows (
    harness     TEXT NOT NULL,
    name        TEXT NOT NULL,
    observed_at INTEGER NOT NULL,
    reading     TEXT NOT NULL,
    PRIMARY KEY (harness, name)
) STRICT, WITHOUT ROWID;

-- The part of cache_write_tokens that is kept for an hour.
ALTER TABLE spend_readings ADD COLUMN hour_cache_write_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spend_readings ADD COLUMN is_fast INTEGER NOT NULL DEFAULT 0;
