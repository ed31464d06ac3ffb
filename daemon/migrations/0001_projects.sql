CREATE TABLE projects (
    id         TEXT PRIMARY KEY,
    -- Where it was first seen.
    root       TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

-- "origin:<host/path>", "git:<common directory>" or "dir:<folder>".
CREATE TABLE project_aliases (
    alias      TEXT PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES projects
) STRICT, WITHOUT ROWID;
