-- The projects whose commits are memories, and the checkout that is followed for each.
CREATE TABLE journal_git (
    project_id TEXT PRIMARY KEY REFERENCES projects,
    git_dir    BLOB NOT NULL,
    -- The commit whose history is stored. It is null until an import has finished.
    head       TEXT
) STRICT;

-- What became of the work that a session's turns speak of, between two times.
CREATE TABLE memory_remarks (
    thread INTEGER NOT NULL,
    began  INTEGER NOT NULL,
    ended  INTEGER NOT NULL,
    text   TEXT NOT NULL
) STRICT;

CREATE INDEX memory_remarks_by_thread ON memory_remarks (thread);

-- A sample of the lines that a file had when a note on it was written, in JSON.
CREATE TABLE memory_baselines (
    key    INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    path   TEXT NOT NULL,
    sample TEXT NOT NULL,
    PRIMARY KEY (key, path)
) STRICT, WITHOUT ROWID;

CREATE INDEX replaced_in_thread ON memories (thread) WHERE replaced_by IS NOT NULL;
CREATE INDEX journal_sessions_by_end ON journal_sessions (project_id, closing ->> 'at');
DROP INDEX journal_sessions_by_project;

-- Commits are not among a briefing's recent notes.
DROP INDEX notes_by_age;
CREATE INDEX notes_by_age ON memories (shelf, created_at)
    WHERE kind NOT IN ('turn', 'summary', 'constraint', 'decision', 'commit') AND replaced_by IS NULL;
