CREATE TABLE subtasks (
    number     INTEGER PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES projects,
    -- The subtask as the protocol gives it, in JSON.
    record     TEXT NOT NULL,
    is_active  INTEGER NOT NULL
) STRICT;

CREATE INDEX subtasks_by_project ON subtasks (project_id, is_active);

-- Writes that happened, and writes that wait for the user. One that is refused or rejected leaves no row.
CREATE TABLE delegated_writes (
    token        TEXT PRIMARY KEY,
    project_id   TEXT NOT NULL REFERENCES projects,
    task_id      TEXT NOT NULL,
    path         TEXT NOT NULL,
    provider     TEXT NOT NULL,
    tier         TEXT NOT NULL,
    mode         TEXT NOT NULL,
    -- Null while it is held.
    grant_reason TEXT,
    -- While it is held: what is needed to show it and to carry it out, in JSON.
    held         TEXT,
    at           INTEGER NOT NULL
) STRICT;

CREATE INDEX delegated_writes_by_age ON delegated_writes (at);
