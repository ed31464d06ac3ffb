-- How far the journal of a session's latest attempt has come, in JSON.
CREATE TABLE journal_runs (
    session_id TEXT PRIMARY KEY,
    progress   TEXT NOT NULL
) STRICT;

-- Where reading goes on. It commits together with what was read, which makes journalling exactly-once.
CREATE TABLE journal_cursors (
    project_id TEXT NOT NULL REFERENCES projects,
    -- A file's path, or a database's path and the conversation's id.
    transcript TEXT NOT NULL,
    cursor     TEXT NOT NULL,
    PRIMARY KEY (project_id, transcript)
) STRICT, WITHOUT ROWID;

-- Turns that a keeper saw, held until it is clear that no transcript has them.
CREATE TABLE journal_held (
    session_id TEXT NOT NULL,
    key        TEXT NOT NULL,
    speaker    TEXT NOT NULL,
    text       TEXT NOT NULL,
    at         INTEGER NOT NULL,
    UNIQUE (session_id, key)
) STRICT;

CREATE TABLE journal_edits (
    session_id TEXT NOT NULL,
    -- The tool call, by which an edit is taken back if it turns out to have failed.
    call       TEXT NOT NULL,
    path       TEXT NOT NULL,
    UNIQUE (session_id, call, path)
) STRICT;
