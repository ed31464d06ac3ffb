CREATE TABLE sessions (
    id           TEXT PRIMARY KEY,
    project_id   TEXT NOT NULL REFERENCES projects,
    state        TEXT NOT NULL,
    -- The session as the protocol gives it, in JSON.
    record       TEXT NOT NULL,
    -- What the daemon needs to go on supervising it after a restart, in JSON.
    supervision  TEXT NOT NULL,
    created_at   INTEGER NOT NULL,
    ended_at     INTEGER
) STRICT;

CREATE INDEX sessions_by_age ON sessions (created_at);
CREATE INDEX sessions_by_project ON sessions (project_id, created_at);
CREATE INDEX sessions_unfinished ON sessions (created_at) WHERE ended_at IS NULL;
